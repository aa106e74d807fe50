package sandbox

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFindCgroupParents(t *testing.T) {
	v1 := tree(t, "/memory/job/tasks", "/pids/tasks", "/cpu/tasks")
	assert.Equal(t, cgroups{{dir: v1 + "/pids", Bounds: Bounds{Processes: true}}, {dir: v1 + "/memory/job", Bounds: Bounds{Memory: true}}},
		findCgroupParents(v1, "8:pids:/\n4:memory:/job\n1:cpu:/\n0::/\n"))

	v2 := tree(t, "/app.slice/term.scope/cgroup.procs")
	assert.Empty(t, findCgroupParents(v2, "0::/app.slice/term.scope\n"))
	require.NoError(t, os.WriteFile(v2+"/app.slice/cgroup.subtree_control", []byte("memory pids\n"), 0o644))
	assert.Equal(t, cgroups{{v2 + "/app.slice", Bounds{true, true}, true}}, findCgroupParents(v2, "0::/app.slice/term.scope\n"))
}
