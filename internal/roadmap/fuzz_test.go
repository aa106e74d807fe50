package roadmap

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever reads as a roadmap still does after its status is written.
func FuzzRoadmaps(f *testing.F) {
	for _, seed := range []string{clean, "\ufeff" + clean + "// end", `{"a": {"id": "a", "name": "", "steps": [],},}`, "```json\n{\"steps\": [{}]}```"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if steps, err := findSteps(string(raw)); err == nil {
			require.Contains(t, string(raw), string(steps))
		}
		file, err := parse("roadmaps.json", raw)
		if err != nil {
			return
		}
		for _, id := range file.IDs() {
			r, err := file.Roadmap(id)
			if err != nil {
				continue
			}
			require.Len(t, r.ordered, len(r.Steps))
			_, _ = r.CheckPayloads()
			edited := file.src
			for _, s := range file.setStatus(field(&file.root, id), Failed) {
				edited = slices.Concat(edited[:s.start], []byte(s.with), edited[s.end:])
			}
			again, err := parse("roadmaps.json", edited)
			require.NoError(t, err)
			r, err = again.Roadmap(id)
			require.NoError(t, err)
			require.Equal(t, Failed, r.Status)
		}
	})
}
