package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox/egress"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
	"cyberbrain/internal/version"
	"cyberbrain/internal/workspace"
)

// prepareURL adds the URL's own host to the request's hosts, where the policy
// and the person see it.
func prepareURL(r *action.Request, m *Machine) error {
	u, err := url.Parse(r.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return &action.FieldError{Key: "url", Err: hint.With(errors.New("'url' is not an http or https URL"), "write it as https://example.com/file")}
	}
	host, err := action.ParseHost(egress.HostOf(u))
	if err != nil || host.Name[0] == '*' {
		return &action.FieldError{Key: "url", Err: cmp.Or(err, errors.New("'url' cannot hold a wildcard"))}
	}
	if _, notLiteral := netip.ParseAddr(host.Name); u.Port() == "" && notLiteral != nil {
		host.Port = 0 // a site may redirect from http to https
	}
	r.Hosts = slices.Compact(slices.Sorted(slices.Values(append(r.Hosts, host.String()))))
	if r.Path == "" {
		return nil
	}
	return preparePath(r, m)
}

func checkOptionalTarget(r *action.Request) error {
	if r.Path == "" {
		return nil
	}
	return checkTarget(r)
}

func download(ctx context.Context, job Job) error {
	r := job.Request
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "cyberbrain/"+version.Number)
	response, err := (&http.Client{Transport: job.Network}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s", response.Request.URL.Host, response.Status)
	}
	body := http.MaxBytesReader(nil, response.Body, r.Limits.FileSize)
	if r.Path == "" {
		_, err = io.Copy(job.Stdout, body)
	} else {
		err = inWorkspace(r, func(dir workspace.Dir) error { return dir.Write(r.Path, body) })
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("the download is larger than the limit of %s", units.Size(r.Limits.FileSize))
	}
	return err
}

func reportSecrets(_ context.Context, job Job) error {
	var missing []string
	for _, name := range job.Request.Secrets {
		state := "set"
		if !job.IsSet(name) {
			state, missing = "not set", append(missing, name)
		}
		fmt.Fprintf(job.Stdout, "%s: %s\n", name, state)
	}
	return MissingSecrets(missing)
}

// MissingSecrets is the refusal for secrets that have no value; nil for none.
func MissingSecrets(names []string) error {
	if len(names) == 0 {
		return nil
	}
	return hint.With(fmt.Errorf("secret %s is not set", text.Join(names)), "export it in the terminal that runs cyberbrain, or pass --env-file FILE")
}
