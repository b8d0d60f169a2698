package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/net"
	"golang.org/x/sys/unix"
)

// looksForListeners is how many hangs are looked into. The first may come before a slow server has bound its address.
const looksForListeners = 3

// listeners is what is known of a program that may be a server, for which the user has named no socket.
type listeners struct {
	looks     int
	addresses []string
}

// ForgottenSocket says that the program listens although no socket is set, if a hang has shown that. It is nil otherwise.
func (p *Pool) ForgottenSocket() error {
	found := p.listeners.addresses
	if found == nil {
		return nil
	}
	return fmt.Errorf("it listens at %s, where no input arrives: if it is a server, add `--socket %[2]s`, or set SANSHIFT_SOCKET=%[2]s", strings.Join(found, " and "), found[0])
}

// lookForListeners is called while a child that has run out of time is still alive.
func (p *Pool) lookForListeners(child int) {
	l := &p.listeners
	l.looks++
	if l.looks > looksForListeners || l.addresses != nil || p.spec.Settings.Socket != "" || child <= 0 {
		return
	}
	for _, pid := range withDescendants(child) {
		sockets, _ := net.ConnectionsPid("all", int32(pid)) // it may have ended
		for _, s := range sockets {
			if address := listeningAddress(s); address != "" && !slices.Contains(l.addresses, address) {
				l.addresses = append(l.addresses, address)
			}
		}
	}
	slices.Sort(l.addresses)
	if l.addresses != nil {
		p.spec.WarnOnce("the program does not end, and " + p.ForgottenSocket().Error())
	}
}

// listeningAddress spells an address as the setting does. It is empty for a socket at which no client could arrive.
func listeningAddress(s net.ConnectionStat) string {
	switch {
	case s.Family == unix.AF_UNIX && s.Laddr.IP != "":
		return "unix:" + s.Laddr.IP
	case s.Status == "LISTEN":
		return fmt.Sprint("tcp:", s.Laddr.Port)
	case s.Type == unix.SOCK_DGRAM && s.Laddr.Port != 0 && s.Raddr.Port == 0:
		return fmt.Sprint("udp:", s.Laddr.Port)
	default:
		return ""
	}
}

func withDescendants(pid int) []int {
	const most = 64
	pids := []int{pid}
	for i := 0; i < min(len(pids), most); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[i])) // the pattern is valid
		for _, list := range lists {
			text, _ := os.ReadFile(list) // the thread may have ended
			for field := range strings.FieldsSeq(string(text)) {
				child, _ := strconv.Atoi(field) // the kernel has written it
				pids = append(pids, child)
			}
		}
	}
	return slices.DeleteFunc(pids[:min(len(pids), most)], func(pid int) bool { return pid <= 0 })
}
