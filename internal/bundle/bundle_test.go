package bundle

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const variantText = "a variant that names __asan" + "_init"

func sample(t testing.TB) []byte {
	dir := t.TempDir()
	part, path := filepath.Join(dir, "part"), filepath.Join(dir, "bundle")
	if err := os.WriteFile(part, []byte(variantText), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, Manifest{Variants: []string{"one"}, Edges: 8, MapSize: 64}, Contents{Parent: "bundle.go", Variants: map[string]string{"one": part}}); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// unpack gives the variant, or the first error on the way to it.
func unpack(t *testing.T, content []byte) (string, error) {
	path := filepath.Join(t.TempDir(), "bundle")
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	b, err := Open(path, "bundle")
	if err != nil {
		return "", err
	}
	defer b.Close()
	var variant strings.Builder
	err = b.CopyVariant(&variant, "one")
	return variant.String(), err
}

func TestAVariantComesBackAndDoesNotShow(t *testing.T) {
	content := sample(t)
	if got, err := unpack(t, content); got != variantText || err != nil || bytes.Contains(content, []byte("_init")) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEveryTruncationIsNamed(t *testing.T) {
	content := sample(t)
	for size := len(content) - 1; size > len(content)-400; size -= 7 {
		if _, err := unpack(t, content[:size]); err == nil || !strings.Contains(err.Error(), "truncated or damaged") {
			t.Fatalf("%d bytes: got %v", size, err)
		}
	}
}

func FuzzDamageIsNeverSilent(f *testing.F) {
	content := sample(f)
	for back := range uint16(40) {
		f.Add(back*10, byte(0x10))
	}
	f.Fuzz(func(t *testing.T, back uint16, bits byte) {
		damaged := bytes.Clone(content)
		damaged[len(damaged)-1-int(back)%len(damaged)] ^= bits
		if got, err := unpack(t, damaged); err == nil && got != variantText {
			t.Errorf("got %q", got)
		}
	})
}

// A bundle from before manifests had a revision.
func TestAnOutdatedBundleIsRefusedButItsManifestCanBeRead(t *testing.T) {
	for engine, cure := range map[string]string{"": "run `sanshift build` again", "afl": "link it again"} {
		content := bytes.NewBufferString(strings.Repeat(" ", markOffset) + mark)
		archive := zip.NewWriter(content)
		entry, _ := archive.Create("manifest.json")
		_, _ = fmt.Fprintf(entry, `{"version": 1, "program": "prog", "edges": 8, "map_size": 64, "lifetimes": true, "engine": %q}`, engine)
		path := filepath.Join(t.TempDir(), "bundle")
		if err := errors.Join(archive.Close(), os.WriteFile(path, content.Bytes(), 0o644)); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path, "bundle"); !errors.Is(err, ErrOutdated) || !strings.HasSuffix(err.Error(), cure) {
			t.Errorf("got %v, want the cure %q", err, cure)
		}
		if m, err := ReadManifest(path); err != nil || !m.IsOutdated() || m.Program != "prog" {
			t.Errorf("got %+v, %v", m, err)
		}
	}
}
