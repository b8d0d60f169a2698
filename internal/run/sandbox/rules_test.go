package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRulings(t *testing.T) {
	dir := resolve("/", t.TempDir())
	if err := os.WriteFile(filepath.Join(dir, "unit.gcno"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	variables := map[string]string{"LLVM_PROFILE_FILE": "p/a+%4m.raw", "ASAN_OPTIONS": "x=1:log_path='/l o/g':y=2", "MSAN_OPTIONS": "log_path=stderr"}
	r, err := NewRules(dir, dir+"/input", []string{"unit.gcno"}, 1, func(name string) string { return variables[name] })
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path                    string
		watched, outside, inner ruling
	}{
		{"/dev/null", allow, allow, allow},
		{"/proc/12/oom_score_adj", allow, allow, allow},
		{dir + "/unit.gcno", allow, allow, allow},
		{dir + "/unit.gcno2", outgrow, refuse, allow},
		{dir + "/input", outgrow, allow, allow},
		{"/dev/sda", refuse, refuse, allow},
		{"/proc/sys/kernel/hostname", refuse, refuse, allow},
		{"/dev/shm/x", outgrow, refuse, allow},
		{dir + "/unit.gcda", openForReal, openForReal, openForReal},
		{dir + "/other.gcda", outgrow, refuse, allow},
		{dir + "/default_12_0.profraw", openForReal, openForReal, openForReal},
		{"/default.profraw", outgrow, refuse, allow},
		{dir + "/p/a+123_0.raw", openForReal, openForReal, openForReal},
		{dir + "/p/a+1/2.raw", outgrow, refuse, allow},
		{"/l o/g.123", openForReal, openForReal, openForReal},
		{"/l o/g.txt", outgrow, refuse, allow},
		{dir + "/stderr.1", outgrow, refuse, allow},
	} {
		open := change{path: c.path, openFlags: unix.O_WRONLY}
		if got := [3]ruling{r.rule(Watch, open, false), r.rule(Folder, open, false), r.rule(Folder, open, true)}; got != [3]ruling{c.watched, c.outside, c.inner} {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if got := r.rule(Folder, change{path: dir + "/unit.gcda"}, false); got != refuse {
		t.Errorf("a profile may be opened, but not removed: got %v", got)
	}
}

func TestAPathIsFollowedAsTheKernelWould(t *testing.T) {
	links := map[string]string{"/a/up": "..", "/a/far": "/b/c", "/a/loop": "loop", "/a/chain": "far/d", "/a/...": "/dots"}
	readLink := func(path string) (string, error) {
		if target, isLink := links[path]; isLink {
			return target, nil
		}
		return "", unix.EINVAL
	}
	for _, c := range []struct{ path, followed, notFollowed string }{
		{"x", "/a/x", "/a/x"},
		{"far", "/b/c", "/a/far"},
		{"far/", "/b/c", "/b/c"},
		{"far/../x", "/b/x", "/b/x"},
		{"up/../../a/./chain", "/b/c/d", "/a/chain"},
		{"//a//loop", "/a/loop", "/a/loop"},
		{".../x", "/dots/x", "/dots/x"},
	} {
		if got := [2]string{walk("/a", c.path, true, readLink), walk("/a", c.path, false, readLink)}; got != [2]string{c.followed, c.notFollowed} {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
