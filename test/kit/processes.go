package kit

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/aflclient"
)

func alive(pid int) bool {
	fields := aflclient.Stat(pid)
	return fields != nil && fields[0] != "Z"
}

func WantAllGone(t *testing.T, pids []int) {
	t.Helper()
	Eventually(t, fmt.Sprint("all of ", pids, " ended"), func() bool { return !slices.ContainsFunc(pids, alive) })
}

// VariantsOf lists the templates below a parent, and the workers below those.
func VariantsOf(parent int) (templates, workers []int) {
	for _, pid := range WithoutHolders(aflclient.Tree(parent)[1:]) {
		executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		switch fields := aflclient.Stat(pid); {
		case fields == nil || !strings.Contains(executable, "memfd:sanshift-"):
		case fields[1] == fmt.Sprint(parent):
			templates = append(templates, pid)
		default:
			workers = append(workers, pid)
		}
	}
	return templates, workers
}

// WithoutHolders leaves those out, since it is a matter of timing when a worker starts one.
func WithoutHolders(pids []int) []int {
	return slices.DeleteFunc(pids, func(pid int) bool {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return string(name) == "sanshift-holder\n"
	})
}

// TakenPort is one that a real bind would find in use, and on which no connection may arrive.
func TakenPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { Check(t, listener.Close()) })
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
