package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// none stands for the argument that a call does not have.
const none = -1

// shape says which arguments name the file that a call changes, and which holds its flags.
type shape struct {
	kind                    string
	descriptor, path, flags int
}

var shapes = map[uint32]shape{
	unix.SYS_OPEN: {"create", none, 0, 1}, unix.SYS_OPENAT: {"create", 0, 1, 2},
	unix.SYS_WRITE: {"write", 0, none, none}, unix.SYS_PWRITE64: {"write", 0, none, none}, unix.SYS_WRITEV: {"write", 0, none, none},
	unix.SYS_COPY_FILE_RANGE: {"write", 2, none, none}, unix.SYS_FTRUNCATE: {"truncate", 0, none, none},
	unix.SYS_MKDIR: {"mkdir", none, 0, none}, unix.SYS_MKDIRAT: {"mkdir", 0, 1, none},
	unix.SYS_LINK: {"link", none, 1, none}, unix.SYS_LINKAT: {"link", 2, 3, none},
	unix.SYS_RENAME: {"rename", none, 1, none}, unix.SYS_RENAMEAT: {"rename", 2, 3, none}, unix.SYS_RENAMEAT2: {"rename", 2, 3, none},
	unix.SYS_UNLINK: {"remove", none, 0, none}, unix.SYS_RMDIR: {"remove", none, 0, none}, unix.SYS_UNLINKAT: {"remove", 0, 1, none},
}

// becomeFiltered sends the filter's listener on descriptor 3, and never returns.
func becomeFiltered(argv []string) {
	runtime.LockOSThread()
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for number := range shapes {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	path, err := exec.LookPath(argv[0])
	must(err)
	must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	// Without the second flag, one of Go's signals could have a call heard of twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		must(fmt.Errorf("seccomp: %w: this needs Linux 5.19", errno))
	}
	must(unix.Sendmsg(3, []byte{0}, unix.UnixRights(int(listener)), nil, 0))
	must(unix.Close(3))
	must(unix.Exec(path, argv, os.Environ()))
}

func receiveListener(socket int) int {
	control := make([]byte, unix.CmsgSpace(4))
	_, _, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, 0)
	must(err)
	messages, err := unix.ParseSocketControlMessage(control)
	must(err)
	descriptors, err := unix.ParseUnixRights(&messages[0])
	must(err)
	return descriptors[0]
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id                uint64
	pid, _, number, _ uint32
	_                 uint64
	arguments         [6]uint64
}

type response struct {
	id    uint64
	_     int64
	error int32
	flags uint32
}

// call is one that would change a file.
type call struct {
	notification
	kind, path string
}

func (n notification) memory(address uint64, size int) []byte {
	content := make([]byte, size)
	if file, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.pid)); err == nil {
		size, _ = file.ReadAt(content, int64(address)) // it ends with the mapping
		_ = file.Close()
	}
	return content[:size]
}

// decode gives no path for a call that changes nothing.
func (n notification) decode() call {
	s, link, name := shapes[n.number], "cwd", ""
	if s.flags != none && n.arguments[s.flags]&(unix.O_CREAT|unix.O_TRUNC) == 0 {
		return call{}
	}
	if s.descriptor != none && int32(n.arguments[s.descriptor]) != unix.AT_FDCWD {
		link = fmt.Sprint("fd/", int32(n.arguments[s.descriptor]))
	}
	if s.path != none {
		text, _, _ := bytes.Cut(n.memory(n.arguments[s.path], unix.PathMax), []byte{0})
		name = string(text)
	}
	if !filepath.IsAbs(name) {
		base, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", n.pid, link))
		name = filepath.Join(base, name)
	}
	// Programs make and remove blindly what is there, or is not.
	if _, err := os.Lstat(name); (s.kind == "mkdir" && err == nil) || (s.kind == "remove" && err != nil) {
		return call{}
	}
	return call{n, s.kind, filepath.Clean(name)}
}

// writePart lets the start of a write arrive, as a kill or the last free block would.
func (c call) writePart(random *rand.Rand) {
	if c.number != unix.SYS_WRITE || c.arguments[2] == 0 {
		return
	}
	if file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = file.Write(c.memory(c.arguments[1], random.IntN(int(c.arguments[2]))))
		_ = file.Close()
	}
}

// serve answers until the last process has gone.
func serve(listener int, decide func(call) unix.Errno) {
	ioctl := func(request uintptr, value unsafe.Pointer) bool {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(value))
		return errno == 0
	}
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, _ = unix.Poll(events, -1) // after a signal it looks again
		var n notification
		if events[0].Revents&unix.POLLHUP != 0 {
			return
		} else if events[0].Revents == 0 || !ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
			continue
		}
		r := response{id: n.id, error: -int32(decide(n.decode()))}
		if r.error == 0 {
			r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // it fails if the caller has been killed
	}
}
