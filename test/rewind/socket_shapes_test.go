package rewind

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
	"github.com/sanshift/sanshift/test/loopback"
)

var shapeCount = flag.Int("shapes", 36, "how many generated servers are compared with a real client")

// shape has the words by which testdata/shapes.c is told what kind of server to be.
type shape struct{ transport, wait, read, model, habit string }

// generatedShapes deals each axis out like a deck of cards, so that a few servers have every value between them.
func generatedShapes(count int) (all []shape) {
	random := rand.New(rand.NewPCG(1, 0))
	deck := func(values string) func() string {
		var left []string
		return func() (top string) {
			if len(left) == 0 {
				left = strings.Fields(values)
				random.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
			}
			top, left = left[0], left[1:]
			return top
		}
	}
	streams, transports := deck("tcp tcp6 unix"), deck("tcp tcp6 unix udp udp6 unix-udp udp-same-port udp-other-port")
	waits := deck("none poll select epoll epoll-edge poll-out select-out epoll-out poll-spin nested-epoll nested-poll nested-select peek fionread")
	blockingWaits := deck("none poll epoll-edge nested-select")
	reads := deck("read recv readv fortified splice recvmsg recvmmsg recvmsg-all")
	models := deck("inline thread queue fork grandchild orphan prefork exec-self exec-other spawn-other")
	habits, unjailed := deck("options options cramped-control jail closes-all timer"), deck("plain closes-all timer")
	for range count {
		s := shape{read: reads(), model: models()}
		if s.isChecked() {
			s.wait = waits()
		} else { // another program has to block, since nothing else shows that it waits
			s.wait = blockingWaits()
		}
		if strings.Contains(s.model, "-") {
			s.transport, s.habit = streams(), unjailed()
		} else {
			s.transport, s.habit = transports(), habits()
		}
		all = append(all, s)
	}
	return all
}

func (s shape) words() []string { return []string{s.transport, s.wait, s.read, s.model, s.habit} }
func (s shape) isStream() bool  { return !strings.Contains(s.transport, "udp") }
func (s shape) isLocal() bool   { return strings.Contains(s.transport, "unix") }

// messages end in a whole record each, but for the start of one that a stream gets in two parts.
func (s shape) messages() []string {
	if s.isStream() {
		return []string{"first...", "sec", "ond..", "third..."}
	}
	return []string{"first...", "second..", "third..."}
}

// setting and arguments are for a run through sanshift, which opens no real address.
func (s shape) setting() string {
	switch {
	case s.isLocal():
		return "unix:@80"
	case s.isStream():
		return "tcp:80"
	default:
		return "udp:80"
	}
}

func (s shape) arguments(t *testing.T) []string {
	_, place, _ := strings.Cut(s.setting(), ":")
	return append(s.words(), place, ordinaryShapes(t))
}

func ordinaryShapes(t *testing.T) string {
	return kit.MakeOnce(t, "shapes-ordinary", `clang -O1 -w -pthread shapes.c -o "$OUT"`)
}

func shapesBundle(t *testing.T) string {
	return kit.MakeOnce(t, "shapes", `sanshift-cc -O1 -g -w -pthread shapes.c -o "$OUT.plain"; sanshift build -q --stores rbtree "$OUT.plain" -o "$OUT"`)
}

// realReplies are what the ordinary server says to a real client, which waits for each answer.
func (s shape) realReplies(t *testing.T) (replies string) {
	place, network := "0", strings.NewReplacer("unix-udp", "unixgram", "-same-port", "", "-other-port", "").Replace(s.transport)
	if s.isLocal() {
		place = fmt.Sprint("@sanshift-test-", os.Getpid(), "-", rand.Uint64())
	}
	server := exec.Command(ordinaryShapes(t), append(s.words(), place, ordinaryShapes(t))...)
	server.Env, server.Stderr, server.SysProcAttr = []string{"TELL_PORT=1"}, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	out, err := server.StdoutPipe()
	kit.Check(t, err)
	kit.Check(t, server.Start())
	defer func() {
		kit.Check(t, syscall.Kill(-server.Process.Pid, syscall.SIGKILL))
		_ = server.Wait() // it has been killed
	}()
	port, err := bufio.NewReader(out).ReadString('\n')
	kit.Check(t, err)
	if !s.isLocal() {
		place = strings.TrimSpace(port)
	}
	client, err := loopback.Dial(network, place)
	kit.Check(t, err)
	defer client.Close()
	awaitLine := func() {
		for line := ""; !strings.HasSuffix(line, "\n"); replies += line {
			line, err = client.Receive(2 * time.Minute)
			kit.Check(t, err)
		}
	}
	for _, message := range s.messages() {
		kit.Check(t, client.Send(message))
		if strings.HasSuffix(message, ".") {
			awaitLine()
		}
	}
	if s.isStream() {
		kit.Check(t, client.HangUp())
		awaitLine()
	}
	return replies
}

func (s shape) input() string { return strings.Join(s.messages(), "<<NEXT>>") }

const overflowingSecond = "first...<<NEXT>>!......."

// isChecked is false if the handler is another program, which was not built with sanshift.
func (s shape) isChecked() bool { return !strings.HasSuffix(s.model, "-other") }

func (s shape) compareByHand(t *testing.T, want string, command ...string) {
	t.Helper()
	argv := append(append([]string{"SANSHIFT_SOCKET=" + s.setting()}, command...), s.arguments(t)...)
	if o := (kit.Command{Stdin: s.input(), Argv: argv}).Run(t); o.Stdout != want || o.Status != 0 || o.Stderr != "" {
		t.Errorf("by hand: want\n%s\ngot %v", want, o)
	}
}

func (s shape) compareServed(t *testing.T, want, bundle string, settings ...string) {
	t.Helper()
	out, err := os.OpenFile(filepath.Join(t.TempDir(), "out"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	kit.Check(t, err)
	defer out.Close()
	options := forksrv.Options{Bundle: bundle, Args: s.arguments(t), Stdout: out, Timeout: time.Minute}
	server := kit.Serve(t, options, append(settings, "socket="+s.setting())...)
	for range 3 {
		kit.Check(t, out.Truncate(0))
		server.Want(s.input(), forksrv.OK)
		// An input may be run more than once, as for a proof.
		if got := kit.Read(t, out.Name()); got == "" || strings.ReplaceAll(got, want, "") != "" {
			t.Fatalf("%s: want\n%s\ngot\n%s", settings, want, got)
		}
	}
	if s.isChecked() {
		server.Want(overflowingSecond, forksrv.Crash)
	}
}

// withoutMissingIPv6 leaves a shape as it is, unless this machine's loopback has no IPv6, as in many containers.
func (s shape) withoutMissingIPv6(t *testing.T) shape {
	probe, err := net.ListenPacket("udp6", "[::1]:0")
	if err != nil {
		s.transport = strings.TrimSuffix(s.transport, "6")
		return s
	}
	kit.Check(t, probe.Close())
	return s
}

func TestServersOfManyShapesAnswerAsToARealClient(t *testing.T) {
	t.Parallel()
	for i, s := range generatedShapes(*shapeCount) {
		t.Run(strings.Join(s.words(), ","), func(t *testing.T) {
			t.Parallel()
			s = s.withoutMissingIPv6(t)
			want := s.realReplies(t)
			if i%2 == 0 {
				s.compareByHand(t, want, shapesBundle(t))
			} else {
				s.compareByHand(t, want, kit.Forbid(t), "container", shapesBundle(t))
			}
			s.compareServed(t, want, shapesBundle(t), "reset=fork")
			s.compareServed(t, want, shapesBundle(t), "reset=rewind")
		})
	}
}

func TestStockSanitizersAndGuestsHaveTheSameNetwork(t *testing.T) {
	t.Parallel()
	for _, s := range []shape{
		{"udp-same-port", "nested-epoll", "recvmsg", "thread", "control"},
		{"tcp", "peek", "fortified", "orphan", "closes-all"},
		{"tcp", "poll-out", "read", "inline", "control"},
	} {
		want := s.realReplies(t)
		s.compareServed(t, want, shapesBundle(t), "store=asan")
		s.compareServed(t, want, kit.BinaryOf(t, "shapes", "gcc -O1 -w -pthread shapes.c"))
	}
}
