package rewind

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
)

func TestAServerGetsItsInputAtItsSocket(t *testing.T) {
	t.Parallel()
	port := kit.TakenPort(t)
	for _, line := range []string{"blocking", "select", "poll", "epoll", "busy", "stdio", "thread", "fork", "datagrams", "poll /nowhere/socket"} {
		args, socket := append(strings.Fields(line), port), "tcp:"+port
		if line == "datagrams" {
			socket = "UDP:" + port
		} else if len(args) > 2 {
			socket = "unix:" + args[1]
		}
		byHand := func(input string) kit.Outcome {
			return kit.Command{Stdin: input, Argv: append([]string{"SANSHIFT_SOCKET=" + socket, kit.ServerBundle(t)}, args...)}.Run(t)
		}
		if o := byHand("one\n<<NEXT>>three\n"); o.Stdout != "4o;6t;" || o.Status != 0 {
			t.Errorf("%s: %v", line, o)
		}
		if o := byHand("one\n<<NEXT>>!\n"); o.Stdout != "4o;" || !strings.Contains(o.Stderr, "heap-buffer-overflow") {
			t.Errorf("%s: %v", line, o)
		}
		s := kit.Serve(t, forksrv.Options{Bundle: kit.ServerBundle(t), Args: args}, "socket="+socket)
		for range 10 {
			for _, input := range []string{"", "a\n<<NEXT>>q\n<<NEXT>>b\n", "a\n<<NEXT>><<NEXT>>b\n"} {
				s.Want(input, forksrv.OK)
			}
		}
		if stats := s.Stats(); stats.Rewound < 27 {
			t.Errorf("%s: got %+v\n%s", line, stats, s.Warnings)
		}
		s.Want("a\n<<NEXT>>!\n", forksrv.Crash)
		if line != "datagrams" {
			s.Want("?\n<<NEXT>>q\n", forksrv.Crash)
		}
	}
	kit.Serve(t, forksrv.Options{Bundle: kit.ServerBundle(t), Args: []string{"thread", port}}, "socket=tcp:"+port, "store=asan").Want("a<<NEXT>>!", forksrv.Crash)
}

// talker collects a server's replies to an input's first run, which end with one to a last message.
func talker(t *testing.T, style, reset string) (kit.Server, func(input string) observed) {
	dir, socket := t.TempDir(), "socket=tcp:80"
	if style == "datagrams" {
		socket = "socket=udp:80"
	}
	out, err := os.OpenFile(filepath.Join(dir, "out"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	kit.Check(t, err)
	t.Cleanup(func() { kit.Check(t, out.Close()) })
	s := kit.Serve(t, forksrv.Options{Bundle: kit.ServerBundle(t), Args: []string{style, "80"}, Env: []string{"RECORDS=" + dir}, Stdout: out}, socket, "reset="+reset, "real_paths="+dir)
	return s, func(input string) observed {
		kit.Check(t, out.Truncate(0))
		r := s.Want(input+"<<NEXT>>.", forksrv.OK)
		replies, _, _ := strings.Cut(kit.Read(t, out.Name()), "1.;")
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
		if stats := s.Stats(); (len(drawn) > 3) != (style == "once") || stats.Rewound < 36 || s.Warnings.Len() > 0 {
			t.Errorf("%s: %d start-ups for 10 inputs: %+v\n%s", style, len(drawn), stats, s.Warnings)
		}
	}
}

func TestAServerThatBindsAnotherAddressIsTold(t *testing.T) {
	t.Parallel()
	for _, style := range []string{"poll", "quits"} {
		kit.WantRefusal(t, kit.Run(t, "", "SANSHIFT_SOCKET=udp:81", kit.ServerBundle(t), style, "8080"), "has bound tcp:8080 but not udp:81", "SANSHIFT_SOCKET")
	}
	kit.WantRefusal(t, kit.Run(t, "", "SANSHIFT_SOCKET=8080", kit.ServerBundle(t)), "tcp:PORT")
}

func TestAServersCrashesAreTriagedAndCovered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "crashes/one", "hello<<NEXT>>!there")
	kit.Succeed(t, dir, "sanshift", "triage", kit.ServerBundle(t), "crashes", "-o", "bugs", "--socket", "tcp:8080", "--", "epoll", "8080")
	bugs := kit.ListedBugs(t, dir, "bugs")
	if len(bugs) != 1 || kit.Read(t, bugs[0].Input) != "!" {
		t.Fatalf("got %+v", bugs)
	}
	kit.WantBug(t, kit.Run(t, "", "sh", "-c", bugs[0].Command), "heap-buffer-overflow")
	o := kit.Succeed(t, dir, "SANSHIFT_SOCKET=tcp:8080", "sanshift", "debug", kit.ServerBundle(t), "--batch", "--ex", "frame", "--stdin", "crashes/one", "--", "epoll", "8080")
	if !strings.Contains(o.Stdout, "state[8] = 1") {
		t.Errorf("got %v", o)
	}
	kit.Succeed(t, dir, "SANSHIFT_SOCKET=tcp:8080", "sanshift", "cover", kit.ServerBundle(t), "-i", "crashes", "-o", "coverage", "--", "epoll", "8080")
	line := 1 + strings.Count(strings.Split(kit.Read(t, kit.Testdata, "server.c"), "write(fd")[0], "\n")
	if reached := kit.LinesReached(t, dir+"/coverage", "server.c"); reached[line] != 1 {
		t.Errorf("line %d is not in %v", line, reached)
	}
}
