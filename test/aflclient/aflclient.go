// Package aflclient is the fuzzer's side of AFL's protocol. Tests and the
// benchmark use it to put chosen inputs through any target, and to misbehave at
// chosen moments.
package aflclient

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Target is a running fork server.
type Target struct {
	Cmd      *exec.Cmd
	Coverage []byte
	// Timeout is how long Run waits after it has read the pid.
	Timeout time.Duration
	// OnPid, if set, is called at that moment.
	OnPid func(pid int)
	// SharedInput and Futex are what the hello has settled.
	SharedInput, Futex bool
	// ByFutex counts the inputs that were asked for without the pipes.
	ByFutex int
	// Begun counts all inputs. Any goroutine may read it.
	Begun atomic.Int64

	requests, replies *os.File
	whole, input      []byte
	heldPid           int
	file              *os.File
	viaStdin          bool
	timedOut          uint32
}

// Options says what to start.
type Options struct {
	Argv, Env []string
	// Folder gets the input file.
	Folder string
	// FileInput withholds the shared input segment, as afl-showmap may.
	FileInput bool
	// InputRoom is the size of that segment's largest input, if not 1 MiB.
	InputRoom int
	Manner    Manner
	Stderr    *os.File
}

const mapRoom = 1 << 23

// NewSegment makes shared memory that goes with its last user.
func NewSegment(size int) (id int, memory []byte, err error) {
	if id, err = unix.SysvShmGet(unix.IPC_PRIVATE, size, unix.IPC_CREAT|0o666); err != nil {
		return 0, nil, err
	}
	memory, err = unix.SysvShmAttach(id, 0, 0)
	_, removeErr := unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	return id, memory, errors.Join(err, removeErr)
}

// Start runs the target and takes its hello.
func Start(o Options) (*Target, error) {
	t := &Target{Timeout: 10 * time.Second, viaStdin: !strings.Contains(strings.Join(o.Argv, " "), "@@")}
	coverageID, whole, err := NewSegment(mapRoom + 4)
	if err != nil {
		return nil, err
	}
	inputID, input, err := NewSegment(4 + cmp.Or(o.InputRoom, 1<<20))
	if err != nil {
		return nil, err
	}
	t.whole, t.input = whole, input
	if t.file, err = os.Create(filepath.Join(o.Folder, ".cur_input")); err != nil {
		return nil, err
	}
	argv := slices.Clone(o.Argv)
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], "@@", t.file.Name())
	}
	t.Cmd = exec.Command(argv[0], argv[1:]...)
	t.Cmd.Dir = o.Folder
	t.Cmd.Env = append(os.Environ(), "LD_BIND_NOW=1", fmt.Sprint("__AFL_SHM_ID=", coverageID), "AFL_MAP_SIZE=8388608",
		"ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:malloc_context_size=0:symbolize=0:allocator_may_return_null=1:handle_segv=0")
	if !o.FileInput {
		t.Cmd.Env = append(t.Cmd.Env, fmt.Sprint("__AFL_SHM_FUZZ_ID=", inputID))
	}
	if o.Manner == AFLPlusPlus5 {
		t.Cmd.Env = append(t.Cmd.Env, fmt.Sprint("AFL_CHILD_SYNC_SHM=", mapRoom))
	}
	t.Cmd.Env = append(t.Cmd.Env, o.Env...)
	if t.viaStdin {
		t.Cmd.Stdin = t.file
	}
	if o.Stderr != nil {
		t.Cmd.Stderr = o.Stderr
	}
	return t, t.launch(o.Manner)
}

func (t *Target) launch(manner Manner) error {
	// Blocking pipes, as the fuzzer has them.
	var in, out [2]int
	if err := errors.Join(unix.Pipe2(in[:], unix.O_CLOEXEC), unix.Pipe2(out[:], unix.O_CLOEXEC)); err != nil {
		return err
	}
	theirIn, theirOut := os.NewFile(uintptr(in[0]), "198"), os.NewFile(uintptr(out[1]), "199")
	t.requests, t.replies = os.NewFile(uintptr(in[1]), "requests"), os.NewFile(uintptr(out[0]), "replies")
	t.Cmd.ExtraFiles = append(make([]*os.File, 198-3), theirIn, theirOut)
	if err := errors.Join(t.Cmd.Start(), theirIn.Close(), theirOut.Close()); err != nil {
		return err
	}
	if err := t.takeHello(manner); err != nil {
		return errors.Join(fmt.Errorf("no hello: %w", err), t.Close())
	}
	return nil
}

func (t *Target) read() (uint32, error) {
	var word [4]byte
	_, err := t.replies.Read(word[:])
	return binary.NativeEndian.Uint32(word[:]), err
}

func (t *Target) write(word uint32) error {
	_, err := t.requests.Write(binary.NativeEndian.AppendUint32(nil, word))
	return err
}

func (t *Target) put(input []byte) (err error) {
	if t.SharedInput {
		binary.NativeEndian.PutUint32(t.input, uint32(copy(t.input[4:], input)))
		return nil
	}
	if !t.viaStdin {
		_ = os.Remove(t.file.Name()) // the target may have
		return os.WriteFile(t.file.Name(), input, 0o600)
	}
	_, err = t.file.WriteAt(input, 0)
	_, seekErr := t.file.Seek(0, 0)
	return errors.Join(err, seekErr, t.file.Truncate(int64(len(input))))
}

// Result is a run as the fuzzer sees it.
type Result struct {
	Status   unix.WaitStatus
	TimedOut bool
	// NoStatus says that the futex has told only that the run was ordinary.
	NoStatus bool
}

// Crashed reports whether the fuzzer would file the run as a crash.
func (r Result) Crashed() bool { return !r.TimedOut && r.Status.Signaled() }

// Run runs one input.
func (t *Target) Run(input []byte) (Result, error) {
	t.Begun.Add(1)
	clear(t.Coverage)
	if err := t.put(input); err != nil {
		return Result{}, err
	}
	if t.Futex {
		return t.runByFutex()
	}
	pid, err := t.ask()
	if err != nil {
		return Result{}, err
	}
	if !t.repliesWithin(t.Timeout) {
		t.timedOut = 1
		if err := t.kill(pid); err != nil {
			return Result{}, err
		}
	}
	status, err := t.read()
	return Result{Status: unix.WaitStatus(status), TimedOut: t.timedOut != 0}, err
}

// ask sends a request by the pipe, and reads the pid.
func (t *Target) ask() (int, error) {
	if err := t.write(t.timedOut); err != nil {
		return 0, err
	}
	if !t.repliesWithin(2 * time.Minute) {
		return 0, errors.New("the target does not answer a request")
	}
	pid, err := t.read()
	if err != nil || int32(pid) <= 1 {
		return 0, errors.Join(fmt.Errorf("the target gave the pid %d", int32(pid)), err)
	}
	t.timedOut = 0
	if t.OnPid != nil {
		t.OnPid(int(pid))
	}
	return int(pid), nil
}

func (t *Target) kill(pid int) error {
	if !slices.Contains(t.Descendants(), pid) {
		return fmt.Errorf("the target gave the pid %d, which is not its own", pid)
	}
	_ = unix.Kill(pid, unix.SIGKILL) // it may have just ended
	return nil
}

func (t *Target) repliesWithin(timeout time.Duration) bool {
	for deadline := time.Now().Add(timeout); ; {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(t.replies.Fd()), Events: unix.POLLIN}}, int(max(0, time.Until(deadline).Milliseconds())))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

// Close hangs up, and waits for the target to end. It may be called again.
func (t *Target) Close() error {
	if t.Cmd.ProcessState != nil {
		return nil
	}
	err := t.requests.Close()
	_ = t.Cmd.Wait() // AFL++'s own fork server exits with 1 here
	return errors.Join(err, t.replies.Close(), t.file.Close(), unix.SysvShmDetach(t.whole), unix.SysvShmDetach(t.input))
}

// Descendants lists the target's live processes, each before its children.
func (t *Target) Descendants() []int { return Tree(t.Cmd.Process.Pid) }

// Tree lists a process and its descendants.
func Tree(root int) []int {
	children := map[int][]int{}
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(path))
		if fields := Stat(pid); fields != nil {
			parent, _ := strconv.Atoi(fields[1])
			children[parent] = append(children[parent], pid)
		}
	}
	tree := []int{root}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
	}
	return tree
}

// Stat gives the fields of /proc/PID/stat from the state on, or nil if the process is gone.
func Stat(pid int) []string {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil
	}
	return strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
}

// OnOneCore keeps the calling goroutine, and what it starts, on one core, as afl-fuzz keeps itself.
func OnOneCore() (restore func(), err error) {
	runtime.LockOSThread()
	var all, one unix.CPUSet
	err = unix.SchedGetaffinity(0, &all)
	for cpu := 0; one.Count() == 0 && err == nil; cpu++ {
		if all.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	return func() { _ = unix.SchedSetaffinity(0, &all); runtime.UnlockOSThread() }, errors.Join(err, unix.SchedSetaffinity(0, &one))
}
