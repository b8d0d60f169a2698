package bundle

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
)

// Contents names the files that go into a bundle.
type Contents struct {
	Parent    string
	Variants  map[string]string
	Libraries map[string]string
}

// Write makes the bundle. An earlier file at the path stays whole until the new one is.
func Write(path string, manifest Manifest, contents Contents) error {
	err := replaceFile(path, func(file *os.File) error {
		size, err := copyFile(file, contents.Parent)
		if err != nil {
			return err
		}
		if _, err := file.WriteAt([]byte(mark), markOffset); err != nil {
			return err
		}
		if manifest.DebugVariant != "" {
			if size, err = addDebugSections(file, size, contents.Variants[manifest.DebugVariant]); err != nil {
				return err
			}
		}
		archive := zip.NewWriter(file)
		archive.SetOffset(size)
		archive.RegisterCompressor(method, compress)
		if !manifest.Emulated() {
			if err := archive.SetComment(persistentSignature()); err != nil {
				return err
			}
		}
		return errors.Join(writeEntries(archive, manifest, contents), archive.Close())
	})
	if err != nil {
		return fmt.Errorf("cannot write %s: %w: check its folder and the space left there", path, err)
	}
	return nil
}

// persistentSignature is what AFL++ 5 looks for in a target before it offers its futex. A fuzzer with
// that cannot be kept from timing an emulator's translations, so the parent's executable must not spell it out.
func persistentSignature() string { return strings.ToUpper("##sig_afl_persistent##\x00") }

func writeEntries(archive *zip.Writer, manifest Manifest, contents Contents) error {
	create := func(name string) (io.Writer, error) {
		return archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})
	}
	add := func(folder string, names []string, paths map[string]string) error {
		for _, name := range names {
			entry, err := create(folder + name)
			if err != nil {
				return err
			}
			if _, err := copyFile(entry, paths[name]); err != nil {
				return err
			}
		}
		return nil
	}
	manifest.Version, manifest.Revision = Version, abi.Revision
	entry, err := create("manifest.json")
	if err != nil {
		return err
	}
	if err := json.NewEncoder(entry).Encode(manifest); err != nil {
		return err
	}
	if entry, err = create(idEntry); err != nil {
		return err
	}
	if _, err := io.WriteString(entry, manifest.newID()); err != nil {
		return err
	}
	if err := add("variants/", manifest.Variants, contents.Variants); err != nil {
		return err
	}
	return add("libraries/", manifest.libraryEntries(), contents.Libraries)
}

func copyFile(to io.Writer, path string) (int64, error) {
	from, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer from.Close()
	return io.Copy(to, from)
}

// WriteExecutable makes a file, and its folder. It is whole or absent.
func WriteExecutable(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return replaceFile(path, func(file *os.File) error { return write(file) })
}

// replaceFile writes an executable file beside the path, and renames it.
func replaceFile(path string, write func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
