package brainstem

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"time"

	"cyberbrain/internal/text"
)

// object is a JSON object.
type object = map[string]any

// handler returns what to send as JSON, or nil if it has written the response itself.
type handler func(http.ResponseWriter, *http.Request) (any, error)

// failure is an error with its HTTP status, and more fields for its body.
type failure struct {
	status int
	error
	extra object
}

func (f *failure) Unwrap() error { return f.error }

func fail(status int, format string, args ...any) error {
	return &failure{status: status, error: fmt.Errorf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return fail(http.StatusBadRequest, format, args...)
}

var errTooLarge = fail(http.StatusRequestEntityTooLarge, "The request is larger than the limit of 16 MiB.")

// describe returns the status and body of an error.
func describe(err error) (int, object) {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = errTooLarge
	}
	status, body := http.StatusInternalServerError, object{"error": err.Error()}
	if f, ok := errors.AsType[*failure](err); ok {
		status = f.status
		maps.Copy(body, f.extra)
	}
	return status, body
}

func respond(w http.ResponseWriter, answer any, err error) (status int) {
	if status = http.StatusOK; err != nil {
		status, answer = describe(err)
	}
	if answer != nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer) // the client may have left
	}
	return status
}

func ok(format string, args ...any) object {
	return object{"status": "ok", "message": fmt.Sprintf(format, args...)}
}

// patiently bounds the time that a client may take to send its body.
func patiently(w http.ResponseWriter, read func() error) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(2 * time.Minute))
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	return read()
}

var errNotObject = badRequest("The request body must be a JSON object.")

// readObject reads a JSON object, whatever the Content-Type. With optional, an empty body is one.
func readObject(w http.ResponseWriter, r *http.Request, optional bool) (fields map[string]json.RawMessage, _ error) {
	var body []byte
	if err := patiently(w, func() (err error) { body, err = io.ReadAll(r.Body); return err }); err != nil {
		return nil, err
	}
	if optional && len(body) == 0 {
		return map[string]json.RawMessage{}, nil
	}
	if body, err := text.Decode(body, "the body"); err != nil || json.Unmarshal(body, &fields) != nil || fields == nil {
		return nil, errNotObject
	}
	return fields, nil
}

// field decodes a field into target, which an absent one leaves as it is. null is of no type.
func field(fields map[string]json.RawMessage, name string, target any) bool {
	raw, present := fields[name]
	return !present || string(raw) != "null" && json.Unmarshal(raw, target) == nil
}

// readUpload reads the multipart field "file".
func readUpload(w http.ResponseWriter, r *http.Request) (name string, content []byte, _ error) {
	err := patiently(w, func() error { return r.ParseMultipartForm(2 * maxBody) })
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return "", nil, err
	}
	file, header, err := r.FormFile("file")
	if err != nil {
		return "", nil, badRequest("No file was uploaded: send a multipart form with a field named 'file'.")
	}
	defer file.Close()
	content, err = io.ReadAll(file)
	return header.Filename, content, err
}

func attach(w http.ResponseWriter, name, contentType string, content []byte) (any, error) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = w.Write(content)
	return nil, nil
}
