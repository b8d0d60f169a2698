package rewind

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
)

func TestAServerWithoutItsSocketIsToldOfTheFlag(t *testing.T) {
	t.Parallel()
	name := fmt.Sprint("@sanshift-forgotten-", os.Getpid())
	// At port 0 the kernel picks one.
	for transport, want := range map[string]string{"tcp": "tcp:", "udp": "udp:", "unix": "unix:" + name} {
		place := "0"
		if transport == "unix" {
			place = name
		}
		// Only a few hangs are looked into, so each try has more time to bind than all before it.
		for timeout, told := 100*time.Millisecond, false; !told; timeout *= 4 {
			s := kit.Serve(t, forksrv.Options{Bundle: shapesBundle(t), Args: []string{transport, "none", "read", "prefork", "plain", place}, Timeout: timeout})
			_, err := s.Run(context.Background(), []byte("hello"))
			kit.Check(t, err)
			if told = strings.Contains(s.Warnings.String(), "--socket "+want); !told && timeout > time.Minute {
				t.Fatalf("%s: got %q", transport, s.Warnings)
			}
		}
	}
	dir := t.TempDir()
	kit.Write(t, dir, "crashes/one", "hello")
	o := kit.Run(t, dir, "SANSHIFT_TIMEOUT_MS=500", "sanshift", "triage", shapesBundle(t), "crashes", "-o", "bugs", "--", "tcp", "none", "read", "inline", "plain", "0")
	kit.WantRefusal(t, o, "listens at tcp:", "--socket tcp:")
}
