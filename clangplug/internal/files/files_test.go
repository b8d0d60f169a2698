package files

import (
	"slices"
	"testing"
)

func TestResponseFilesSurviveARoundTrip(t *testing.T) {
	want := append([]string{"", `with space`, `"quoted" and 'quoted'`, `back\slash`, "new\nline"}, slices.Repeat([]string{"filler"}, 20000)...)
	short, err := ViaResponseFile(t.TempDir(), want)
	if err != nil || len(short) != 1 {
		t.Fatal(err)
	}
	if got, err := ExpandResponseFiles(short); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got[:5], err)
	}
}

func TestSystemFoldersAreToldByWholeNames(t *testing.T) {
	for path, want := range map[string]bool{
		"/lib/libc.so": true, "/lib64/ld.so": true, "/usr/lib/gcc/../x86_64-linux-gnu/libz.a": true,
		"/libxml2/.libs/libxml2.a": false, "/usr/libexec/libx.so": false, "/usr/local/lib/libx.a": false, "/lib/../src/libx.a": false,
	} {
		if got := IsSystemFolder(path); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}
