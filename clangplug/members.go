package clangplug

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// tracedArchive is an archive that a link has taken members from.
type tracedArchive struct {
	// members are those not yet in the plan, by their base names, which need not differ.
	members map[string][]namedFile
	// taken counts the members of each name that the linker has loaded.
	taken map[string]int
}

// member describes the member that a linker's trace names.
func (c *capture) member(path, name string) (objects []*linkObject, err error) {
	archive, err := c.archive(path)
	if archive == nil {
		return nil, err
	}
	name = filepath.Base(name)
	candidates, known := archive.members[name]
	if !known {
		return nil, fmt.Errorf("the linker took %s from %s, which has no such member: build the archive again", name, path)
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	take, lazy := []namedFile{candidates[0]}, 0
	if len(candidates) > 1 {
		take, archive.members[name], lazy = chooseNamesakes(candidates, archive.taken[name], c.output.placeOf)
	} else {
		archive.members[name] = nil
	}
	archive.taken[name]--
	for i, member := range take {
		described, err := c.describe(linkObject{Name: name, Archive: path, Lazy: i < lazy}, member.content)
		if err != nil {
			return nil, err
		}
		objects = append(objects, described...)
	}
	return objects, nil
}

// chooseNamesakes picks the next of several members of one name, of which the linker has loaded
// so many more. Those with bitcode are told by their place in the output. If not all of the others
// were loaded, they go first, as lazy ones, for the next link to choose from.
func chooseNamesakes(members []namedFile, loaded int, placeOf func(object []byte) (place int, ours bool)) (take, rest []namedFile, lazy int) {
	var linked, foreign []namedFile
	for _, member := range members {
		if place, ours := placeOf(member.content); !ours {
			foreign = append(foreign, member)
		} else if place >= 0 {
			linked = append(linked, member)
		}
	}
	slices.SortStableFunc(linked, func(a, b namedFile) int {
		first, _ := placeOf(a.content)
		second, _ := placeOf(b.content)
		return cmp.Compare(first, second)
	})
	if rest = slices.Concat(linked, foreign); len(rest) > loaded {
		take, rest, lazy = foreign, linked, len(foreign)
	}
	next := min(1, len(rest))
	return append(take, rest[:next]...), rest[next:], lazy
}

// placeOf tells where among the modules an object's first one is, or gives -1.
func (c *code) placeOf(object []byte) (place int, ours bool) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return -1, false
	}
	carried, err := readCode("", file)
	if err != nil || len(carried.modules) == 0 {
		return -1, false
	}
	return slices.IndexFunc(c.modules, func(m module) bool { return m.digest == carried.modules[0].digest }), true
}

// archive gives nil for one whose members are left to each link.
func (c *capture) archive(path string) (*tracedArchive, error) {
	if archive, seen := c.archives[path]; seen || path == c.omitted {
		return archive, nil
	}
	c.archives[path] = nil
	content, err := os.ReadFile(path)
	if err != nil || (c.isSystem(path) && !bytes.Contains(content, []byte(recordSection+"\x00"))) {
		return nil, err
	}
	members, err := archiveMembers(content, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w: build it again", path, err)
	}
	archive := &tracedArchive{map[string][]namedFile{}, map[string]int{}}
	for _, member := range members {
		name := filepath.Base(member.name)
		archive.members[name] = append(archive.members[name], member)
	}
	for _, file := range c.trace.loaded {
		if file.member != "" && filepath.Clean(file.path) == path {
			archive.taken[filepath.Base(file.member)]++
		}
	}
	c.archives[path] = archive
	return archive, nil
}
