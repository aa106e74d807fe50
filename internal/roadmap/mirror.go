package roadmap

import (
	"bytes"
	"fmt"

	"github.com/tailscale/hujson"

	"cyberbrain/internal/store"
)

// mirror writes the statuses into the file, then notes in the store what the
// file now says. A status that the user changed during the run stays theirs.
func (r *Roadmap) mirror(db *store.DB, states []State, status Status) error {
	byID := make(map[string]*State, len(states))
	for i := range states {
		byID[states[i].Step.ID] = &states[i]
	}
	var written []*State
	err := edit(r.file.Path, func(f *File) (splices []splice, _ error) {
		written = nil
		node := field(&f.root, r.ID)
		steps, status := elements(field(node, "steps")), status
		for i := range steps {
			id, _ := stringOf(field(&steps[i], "id"))
			s := byID[id]
			// What was added or rewritten during the run has not run.
			if s == nil || !bytes.Equal(f.text(field(&steps[i], "payload")), r.file.text(field(s.Step.node, "payload"))) {
				if status == Completed {
					status = Pending
				}
			} else if s.Status != s.mirrored && statusOf(&steps[i]) == s.mirrored {
				splices, written = append(splices, f.setStatus(&steps[i], s.Status)...), append(written, s)
			}
		}
		if now := statusOf(node); node != nil && now != status && now != Cancelled {
			splices = append(splices, f.setStatus(node, status)...)
		}
		return splices, nil
	})
	if err != nil || len(written) == 0 {
		return err
	}
	return db.Write(func(tx store.Querier) error {
		for _, s := range written {
			s.mirrored = s.Status
			if err := s.save(tx, r.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

func statusOf(object *hujson.Value) Status {
	if v := field(object, "status"); v != nil {
		return word[Status](v)
	}
	return Pending
}

// setStatus changes the status of an object or, if it has none, adds one after
// its id, laid out like it.
func (f *File) setStatus(object *hujson.Value, status Status) []splice {
	if v := field(object, "status"); v != nil {
		return []splice{{v.StartOffset, v.EndOffset, fmt.Sprintf("%q", status)}}
	}
	id := member(object, "id")
	if id == nil {
		return nil
	}
	gap := " "
	if i := bytes.LastIndexByte(id.Name.BeforeExtra, '\n'); i >= 0 && len(bytes.TrimSpace(id.Name.BeforeExtra[i:])) == 0 {
		gap = f.newline() + string(id.Name.BeforeExtra[i+1:])
	}
	return []splice{{id.Value.EndOffset, id.Value.EndOffset, fmt.Sprintf(`,%s"status": %q`, gap, status)}}
}

func (f *File) newline() string {
	if i := bytes.IndexByte(f.src, '\n'); i > 0 && f.src[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}
