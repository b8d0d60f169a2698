package clangplug

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// capture turns a link that has just been done into a plan.
type capture struct {
	trace   linkTrace
	options options
	// output is what the linker has joined of the objects' records.
	output *code
	// omitted is an archive whose members no later link is to have.
	omitted string

	// kept are the records of the objects that are linked as they are.
	kept     []record
	archives map[string]*tracedArchive
}

// plan is the link's plan, but for the linker's name.
func (c *capture) plan(words []string) (*linkPlan, error) {
	c.archives = map[string]*tracedArchive{}
	steps, named, err := c.steps(words)
	if err != nil {
		return nil, err
	}
	plan, data := &linkPlan{Folder: absolute("."), Steps: steps}, c.options.dataFiles()
	for _, path := range c.spellings(words) {
		if named[filepath.Clean(path)] || (c.isSystem(path) && c.archives[filepath.Clean(path)] == nil) {
			continue
		}
		switch kind, isData := kindOf(path), slices.Contains(data, filepath.Clean(path)); {
		case kind == otherFile || isData:
			content, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			plan.Files = append(plan.Files, carriedFile{path, content, isData})
		case kind == libraryFile:
			if err := checkVersion(path); err != nil {
				return nil, err
			}
			plan.Libraries = append(plan.Libraries, path)
		default:
			plan.Emptied = append(plan.Emptied, path)
		}
	}
	return plan, nil
}

// steps puts the objects among the words. One that a word names takes that word's place.
// Any other, such as a member, follows the object that was loaded before it. So no library
// comes before an object that needs it.
func (c *capture) steps(words []string) (steps []step, named map[string]bool, err error) {
	named, data, done := map[string]bool{}, c.options.dataFiles(), 0
	for _, file := range c.trace.loaded {
		path := filepath.Clean(file.path)
		var objects []*linkObject
		if file.member != "" {
			objects, err = c.member(path, file.member)
		} else if kindOf(path) == objectFile && !slices.Contains(data, path) {
			if at := slices.IndexFunc(words[done:], func(word string) bool { return filepath.Clean(word) == path }); at >= 0 {
				steps, done, named[path] = append(steps, wordSteps(words[done:done+at]...)...), done+at+1, true
			} else if c.isSystem(path) {
				continue
			}
			objects, err = c.file(file.path)
		}
		if err != nil {
			return nil, nil, err
		}
		steps = append(steps, objectSteps(objects...)...)
	}
	return append(steps, wordSteps(words[done:]...)...), named, nil
}

// spellings lists the files that were read, under each name that they go by. A linker may tidy
// the paths that it reports.
func (c *capture) spellings(words []string) (paths []string) {
	seen, tidy := map[string]bool{}, map[string]bool{}
	add := func(path string) {
		if !seen[path] {
			paths, seen[path], tidy[filepath.Clean(path)] = append(paths, path), true, true
		}
	}
	for _, path := range c.trace.read {
		add(path)
	}
	for _, file := range c.trace.loaded {
		add(file.path)
	}
	for _, word := range words {
		if at := strings.IndexByte(word, '/'); at >= 0 && tidy[filepath.Clean(word[at:])] {
			add(word[at:])
		}
	}
	return paths
}

// isSystem reports whether a file is one that every link on this machine finds again.
func (c *capture) isSystem(path string) bool {
	sysroot := c.options.last("sysroot", "")
	return isSystemFolder(path) || isSanitizerRuntime(path) || (sysroot != "" && strings.HasPrefix(absolute(path), absolute(sysroot)+"/"))
}

func (c *capture) file(path string) ([]*linkObject, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return c.describe(linkObject{Name: path, System: c.isSystem(path)}, content)
}

// describe says what an object is to be made from. One without a shape gives an entry for each module.
func (c *capture) describe(o linkObject, content []byte) ([]*linkObject, error) {
	file, err := elf.NewFile(bytes.NewReader(content))
	if err == nil && file.Section(recordSection) != nil {
		carried, err := readCode(o.title(), file)
		if err != nil {
			return nil, err
		}
		origin, known, err := originOf(file, carried)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w: compile it again", o.title(), err)
		case !known:
			return carried.loose(o.Name, o.Archive), nil
		case origin.Changed == "":
			origin.Name, origin.Archive = o.Name, o.Archive
			return []*linkObject{&origin}, nil
		}
		o.Changed = origin.Changed
	}
	kind := objectRecord
	if o.Lazy {
		kind = memberRecord
	}
	if o.Content = digest(content); c.output.contents[o.Content] == nil {
		c.kept, c.output.contents[o.Content] = append(c.kept, record{kind, content}), content
	}
	return []*linkObject{&o}, nil
}
