package files

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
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

func TestLongNamesOfArchiveMembersAreRead(t *testing.T) {
	member := func(name, content string) string {
		return fmt.Sprintf("%-48s%-10d`\n%s%s", name, len(content), content, strings.Repeat("\n", len(content)%2))
	}
	archive := ArchiveMagic + member("/", "symbols") + member("//", "gnu-long-name.o/\n") +
		member("short.o/", "1") + member("/0", "22") + member("#1/8", "bsd.o\x00\x00\x00333")
	want := []NamedContent{{"short.o", []byte("1")}, {"gnu-long-name.o", []byte("22")}, {"bsd.o", []byte("333")}}
	if got, err := ArchiveMembers([]byte(archive), ""); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := ArchiveMembers([]byte(archive[:len(archive)-2]), ""); err == nil {
		t.Error("a truncated archive passes")
	}
}

func TestAFakeRootKeepsRelativePathsAndHoldsAllFiles(t *testing.T) {
	root, err := NewFakeRoot(t.TempDir(), "/project/build")
	if err != nil {
		t.Fatal(err)
	}
	if err := root.Create("sub/../../script.ld", []byte("saved")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{root.Path("/project/script.ld"), root.Path(".") + "/sub/../../script.ld"} {
		if got, err := os.ReadFile(path); string(got) != "saved" {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
	if err := root.Create("../../../outside", nil); err == nil {
		t.Error("a path has led out of the fake root")
	}
	if err := root.Remove(); err != nil || IsFile(root.Path("/project/script.ld")) {
		t.Errorf("it is not removed: %v", err)
	}
}
