package notes

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// The census is text in a section of its own:
//
//	m SOURCE               a module begins; its name is in hex
//	f CHECKED UNCHECKED    so many more of its functions
const censusSection = "sanshift_census"

// Module tells how many of a source file's functions get checks.
type Module struct {
	Source             string
	Checked, Unchecked int
}

// Census lists the modules of a program or library that was linked for the inspecting variant.
func Census(file *elf.File) ([]Module, error) {
	section := file.Section(censusSection)
	if section == nil {
		return nil, nil
	}
	text, err := section.Data()
	if err != nil {
		return nil, err
	}
	return parseCensus(text)
}

func parseCensus(text []byte) (modules []Module, err error) {
	for line := range bytes.Lines(text) {
		words, valid := strings.Split(strings.TrimSuffix(string(line), "\n"), " "), false
		switch {
		case words[0] == "m" && len(words) == 2:
			source, err := hex.DecodeString(words[1])
			modules, valid = append(modules, Module{Source: string(source)}), err == nil
		case words[0] == "f" && len(words) == 3 && len(modules) > 0:
			checked, err := strconv.Atoi(words[1])
			unchecked, otherErr := strconv.Atoi(words[2])
			modules[len(modules)-1].Checked += checked
			modules[len(modules)-1].Unchecked += unchecked
			valid = err == nil && otherErr == nil
		}
		if !valid {
			return nil, fmt.Errorf("the census is damaged: %.40q", line)
		}
	}
	return modules, nil
}
