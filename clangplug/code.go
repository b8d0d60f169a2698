package clangplug

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// code is what an object, a program or a library carries.
type code struct {
	modules []module
	// contents are the objects that are linked as they are, by their digests, and foreign lists them.
	contents map[string][]byte
	foreign  []linkObject
	plan     *linkPlan
	// unchecked are the contents of the records of that kind.
	unchecked [][]byte
}

// module is one translation unit.
type module struct {
	// digest stands for the bitcode and the assembly.
	digest   string
	bitcode  []byte
	release  int // of LLVM
	assembly assembly
	oracles  map[string][]byte
}

// readCode reads a file's records. Its errors call the file by the name, and its result is never nil.
func readCode(name string, file *elf.File) (*code, error) {
	c := &code{contents: map[string][]byte{}}
	records, err := readRecords(file)
	if err == nil {
		err = c.add(records)
	}
	if err != nil {
		return c, fmt.Errorf("%s %w", name, err)
	}
	return c, nil
}

func (c *code) add(records []record) (err error) {
	oracles := variants.Names(variants.Oracles())
	for _, r := range records {
		switch last := len(c.modules) - 1; {
		case r.kind == bitcodeRecord:
			c.modules = append(c.modules, module{digest: digest(r.content), bitcode: r.content, oracles: map[string][]byte{}})
		case r.kind == releaseRecord && last >= 0:
			c.modules[last].release, err = strconv.Atoi(string(r.content))
		case (r.kind == assemblerRecord || r.kind == includedRecord) && last >= 0:
			c.modules[last].digest = digest([]byte(c.modules[last].digest), r.content)
			c.modules[last].assembly.add(r)
		case slices.Contains(oracles, r.kind) && last >= 0:
			c.modules[last].oracles[r.kind] = r.content
		case r.kind == objectRecord || r.kind == memberRecord:
			object := linkObject{Content: digest(r.content), Lazy: r.kind == memberRecord}
			c.contents[object.Content], c.foreign = r.content, append(c.foreign, object)
		case r.kind == planRecord:
			err = json.Unmarshal(r.content, &c.plan)
		case r.kind == uncheckedRecord:
			c.unchecked = append(c.unchecked, r.content)
		}
		if err != nil {
			return errDamaged
		}
	}
	return nil
}

func (c *code) digests() (digests []string) {
	for _, m := range c.modules {
		digests = append(digests, m.digest)
	}
	return digests
}

// loose lists all that is carried, for want of a plan: the modules, the objects, and then the members.
func (c *code) loose(name, archive string) (objects []*linkObject) {
	for _, m := range c.modules {
		objects = append(objects, &linkObject{Name: name, Archive: archive, Module: m.digest})
	}
	for _, lazy := range []bool{false, true} {
		for _, object := range c.foreign {
			if object.Lazy == lazy {
				objects = append(objects, &object)
			}
		}
	}
	return objects
}

// keepPlanned drops the modules that the plan has no use for, and warns of each object whose bitcode that is.
func (c *code) keepPlanned() error {
	carried, planned := map[string]module{}, map[string]bool{}
	for _, m := range c.modules {
		carried[m.digest] = m
	}
	c.modules = nil
	for o := range c.plan.objects() {
		if o.Changed != "" {
			warnf("%s gets no checks, because %s: objcopy may only rename, hide or weaken its symbols, and objects are joined by `sanshift-cc -r`", o.title(), o.Changed)
		}
		if o.Module == "" || planned[o.Module] {
			continue
		}
		if carried[o.Module].bitcode == nil {
			return fmt.Errorf("the bitcode of %s is missing: have the linker's script keep the section %s", o.title(), recordSection)
		}
		c.modules, planned[o.Module] = append(c.modules, carried[o.Module]), true
	}
	return nil
}
