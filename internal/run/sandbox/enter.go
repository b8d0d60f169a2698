package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
)

// A sandbox is made between fork and exec, where Go can run nothing. So this executable is started again under this name.
// It then makes the sandbox, and becomes the program.
const entrance = "sanshift-sandbox"

func init() {
	switch strings.Join(os.Args, " ") {
	case entrance:
		enter()
	case janitorName:
		beJanitor()
	}
}

// plan is what the entrance is to do. With no Path it only tries.
type plan struct {
	Path      string
	Argv, Env []string
	Method    Method
	Rules     Rules
	// Folder is where the program starts.
	Folder string
	// Places are the folders that it is likely to write in, for an overlay. Otherwise they are all that it may write in,
	// and Shared are those in which it may only if we hear of each change.
	Places, Shared []string
}

// outcome is the entrance's answer. The descriptors of an overlay's layers and of a listener come before it.
type outcome struct {
	Error       string
	Layers      []string
	HasListener bool
	HasLandlock bool
}

// enter runs on the first thread, whose restrictions the program inherits.
func enter() {
	unix.CloseOnExec(abi.FDSandbox)
	parent := os.NewFile(abi.FDSandbox, "parent")
	var p plan
	var o outcome
	var descriptors []int
	err := gob.NewDecoder(parent).Decode(&p)
	if err == nil {
		descriptors, err = p.carryOut(&o)
	}
	if err != nil {
		o.Error = err.Error()
	}
	err = errors.Join(err, unix.Sendmsg(abi.FDSandbox, []byte{0}, unix.UnixRights(descriptors...), nil, 0), gob.NewEncoder(parent).Encode(o))
	if err == nil && p.Path != "" {
		fmt.Fprintf(os.Stderr, "sanshift: cannot start %s: %v\n", p.Argv[0], syscall.Exec(p.Path, p.Argv, p.Env))
	}
	os.Exit(abi.ExitFailureStatus)
}

func (p *plan) carryOut(o *outcome) (descriptors []int, err error) {
	calls, writable := allChanges, slices.Concat(p.Places, p.Rules.Real, devices)
	if p.Method == Overlay {
		var layers int
		if o.Layers, layers, err = enterOverlay(p); err != nil {
			return nil, err
		}
		descriptors, calls, writable = []int{layers}, onlyOpens, []string{"/"}
	} else {
		// A file then stops growing at the limit, and the write fails.
		signal.Ignore(unix.SIGXFSZ)
		_ = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(p.Rules.Limit), Max: uint64(p.Rules.Limit)}) // the user's may be lower
	}
	if err := errors.Join(os.Chdir(p.Folder), dropCapabilities(), unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)); err != nil {
		return nil, err
	}
	if l, err := listen(calls); err == nil {
		descriptors, writable, o.HasListener = append(descriptors, int(l)), append(writable, p.Shared...), true
	}
	o.HasLandlock = confineTo(writable) == nil
	return descriptors, nil
}

// dropCapabilities leaves the program none that it has got only for making the sandbox.
func dropCapabilities() error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil || sets[0].Inheritable&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return unix.Capset(&header, &sets[0])
}

// enterWith starts the entrance, and waits until the sandbox stands. It gives the descriptors that have come with the outcome.
func (b *Box) enterWith(c Command, p plan, adjust func(*syscall.SysProcAttr)) (pid int, o outcome, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, o, err
	}
	socket := os.NewFile(uintptr(ends[0]), "sandbox")
	defer socket.Close()
	attributes := b.guard.attributes(c)
	attributes.Files = append(slices.Clone(c.Files), slices.Repeat([]uintptr{^uintptr(0)}, abi.FDSandbox+1-len(c.Files))...)
	attributes.Dir, attributes.Env, attributes.Files[abi.FDSandbox] = "/", []string{}, uintptr(ends[1])
	adjust(attributes.Sys)
	b.guard.plain.Do(func() { pid, err = syscall.ForkExec("/proc/self/exe", []string{entrance}, attributes) })
	if err = errors.Join(err, unix.Close(ends[1])); err != nil {
		return 0, o, err
	}
	if c.Started != nil {
		c.Started(pid)
	}
	p.Path, p.Argv, p.Method, p.Rules = c.Path, c.Argv, b.method, b.guard.Rules
	if err = gob.NewEncoder(socket).Encode(p); err == nil {
		err = b.receive(socket, &o)
	}
	if err != nil {
		abandon(pid)
		return 0, o, err
	}
	b.isEnforced = b.method == Overlay || o.HasListener || o.HasLandlock
	return pid, o, nil
}

// abandon ends an unreaped child.
func abandon(pid int) {
	_ = unix.Kill(pid, unix.SIGKILL)
	Reap(pid)
}

func (b *Box) receive(socket *os.File, o *outcome) error {
	control := make([]byte, unix.CmsgSpace(8))
	_, size, _, _, err := unix.Recvmsg(int(socket.Fd()), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return err
	}
	var descriptors []int
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) > 0 {
		descriptors, _ = unix.ParseUnixRights(&messages[0]) // they are counted below
	}
	for _, fd := range descriptors {
		b.keep(fd)
	}
	switch err := gob.NewDecoder(socket).Decode(o); {
	case err != nil:
		return fmt.Errorf("the process that makes the sandbox has died: %w", err)
	case o.Error != "":
		return errors.New(o.Error)
	case len(descriptors) != countTrue(b.method == Overlay, o.HasListener):
		return errors.New("too many files are open: raise ulimit -n")
	}
	if b.method == Overlay {
		b.layers = descriptors[0]
	}
	if o.HasListener {
		b.listener = listener(descriptors[len(descriptors)-1])
	}
	return nil
}

func countTrue(all ...bool) int { return len(slices.DeleteFunc(all, func(b bool) bool { return !b })) }
