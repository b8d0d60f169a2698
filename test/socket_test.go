package test

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
)

func serverBundle(t *testing.T) string {
	return bundleOf(t, "server", "sanshift-cc -O1 -w server.c -pthread")
}

// takenPort is one that a real bind would find in use, and on which no connection may arrive.
func takenPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { check(t, listener.Close()) })
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func TestAServerGetsItsInputAtItsSocket(t *testing.T) {
	t.Parallel()
	port := takenPort(t)
	for _, line := range []string{"blocking", "select", "poll", "epoll", "busy", "stdio", "thread", "fork", "datagrams", "poll /nowhere/socket"} {
		args, socket := append(strings.Fields(line), port), "tcp:"+port
		if line == "datagrams" {
			socket = "UDP:" + port
		} else if len(args) > 2 {
			socket = "unix:" + args[1]
		}
		byHand := func(input string) outcome {
			return command{stdin: input, argv: append([]string{"SANSHIFT_SOCKET=" + socket, serverBundle(t)}, args...)}.run(t)
		}
		if o := byHand("one\n<<NEXT>>three\n"); o.stdout != "4o;6t;" || o.status != 0 {
			t.Errorf("%s: %v", line, o)
		}
		if o := byHand("one\n<<NEXT>>!\n"); o.stdout != "4o;" || !strings.Contains(o.stderr, "heap-buffer-overflow") {
			t.Errorf("%s: %v", line, o)
		}
		s := serve(t, forksrv.Options{Bundle: serverBundle(t), Args: args}, "socket="+socket)
		for range 10 {
			for _, input := range []string{"", "a\n<<NEXT>>q\n<<NEXT>>b\n", "a\n<<NEXT>><<NEXT>>b\n"} {
				s.want(input, forksrv.OK)
			}
		}
		if stats := s.Stats(); stats.Rewound < 27 {
			t.Errorf("%s: got %+v\n%s", line, stats, s.warnings)
		}
		if s.want("a\n<<NEXT>>!\n", forksrv.Crash); line != "datagrams" {
			s.want("?\n<<NEXT>>q\n", forksrv.Crash)
		}
	}
	serve(t, forksrv.Options{Bundle: serverBundle(t), Args: []string{"thread", port}}, "socket=tcp:"+port, "store=asan").want("a<<NEXT>>!", forksrv.Crash)
}

// talker collects a server's replies to an input's first run, which end with one to a last message.
func talker(t *testing.T, style, reset string) (server, func(input string) observed) {
	dir, socket := t.TempDir(), "socket=tcp:80"
	if style == "datagrams" {
		socket = "socket=udp:80"
	}
	out, err := os.OpenFile(filepath.Join(dir, "out"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	check(t, err)
	t.Cleanup(func() { check(t, out.Close()) })
	s := serve(t, forksrv.Options{Bundle: serverBundle(t), Args: []string{style, "80"}, Env: []string{"RECORDS=" + dir}, Stdout: out}, socket, "reset="+reset)
	return s, func(input string) observed {
		check(t, out.Truncate(0))
		r := s.want(input+"<<NEXT>>.", forksrv.OK)
		replies, _, _ := strings.Cut(read(t, out.Name()), "1.;")
		return observed{replies, string(r.Coverage), r.ExitCode}
	}
}

func TestAServerStartsUpOnceAndAnswersAsAFreshOne(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	for _, style := range []string{"blocking", "select", "epoll", "datagrams", "once"} {
		_, forked := talker(t, style, "fork")
		s, rewound := talker(t, style, "rewind")
		for i := range 30 {
			input := []string{"a", "bc<<NEXT>>def", strings.Repeat("g", 250)}[random.IntN(3)]
			if got, want := rewound(input), forked(input); got != want || want.output == "" {
				t.Fatalf("%s, run %d: got %q, want %q; same coverage: %v", style, i, got.output, want.output, got.coverage == want.coverage)
			}
		}
		drawn := map[string]bool{}
		for range 10 {
			drawn[rewound("#").output] = true
		}
		// One that closes its socket has to make it again.
		if stats := s.Stats(); (len(drawn) > 3) != (style == "once") || stats.Rewound < 36 || s.warnings.Len() > 0 {
			t.Errorf("%s: %d start-ups for 10 inputs: %+v\n%s", style, len(drawn), stats, s.warnings)
		}
	}
}

func TestAServerThatBindsAnotherAddressIsTold(t *testing.T) {
	t.Parallel()
	for _, style := range []string{"poll", "quits"} {
		wantRefusal(t, run(t, "", "SANSHIFT_SOCKET=udp:81", serverBundle(t), style, "8080"), "has bound tcp:8080 but not udp:81", "SANSHIFT_SOCKET")
	}
	wantRefusal(t, run(t, "", "SANSHIFT_SOCKET=8080", serverBundle(t)), "tcp:PORT")
}

func TestAServersCrashesAreTriagedAndCovered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "crashes/one", "hello<<NEXT>>!there")
	succeed(t, dir, "sanshift", "triage", serverBundle(t), "crashes", "-o", "bugs", "--socket", "tcp:8080", "--", "epoll", "8080")
	bugs := listedBugs(t, dir, "bugs")
	if len(bugs) != 1 || read(t, bugs[0].Input) != "!" {
		t.Fatalf("got %+v", bugs)
	}
	wantBug(t, run(t, "", "sh", "-c", bugs[0].Command), "heap-buffer-overflow")
	o := succeed(t, dir, "SANSHIFT_SOCKET=tcp:8080", "sanshift", "debug", serverBundle(t), "--batch", "--ex", "frame", "--stdin", "crashes/one", "--", "epoll", "8080")
	if !strings.Contains(o.stdout, "state[8] = 1") {
		t.Errorf("got %v", o)
	}
	succeed(t, dir, "SANSHIFT_SOCKET=tcp:8080", "sanshift", "cover", serverBundle(t), "-i", "crashes", "-o", "coverage", "--", "epoll", "8080")
	line := 1 + strings.Count(strings.Split(read(t, testdata, "server.c"), "write(fd")[0], "\n")
	if reached := linesReached(t, dir+"/coverage", "server.c"); reached[line] != 1 {
		t.Errorf("line %d is not in %v", line, reached)
	}
}
