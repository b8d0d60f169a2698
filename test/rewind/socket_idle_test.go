package rewind

import (
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
)

func TestAnInputLastsWhileTheServerWorksOnIt(t *testing.T) {
	t.Parallel()
	bundle := kit.MakeOnce(t, "late-work", `sanshift-cc -O1 -g -w -pthread late_work.c -o "$OUT.plain"; sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
	for _, style := range strings.Fields("queue helper files passed monitor heir endless steps signal timeout") {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			s := kit.Serve(t, forksrv.Options{Bundle: bundle, Args: []string{style, t.TempDir() + "/made"}}, "socket=tcp:80")
			s.Want("one<<NEXT>>two", forksrv.OK)
			s.Want("one<<NEXT>>!"+strings.Repeat(".", 900), forksrv.Crash)
		})
	}
}
