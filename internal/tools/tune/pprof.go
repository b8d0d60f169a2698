package tune

import (
	"io"

	"github.com/google/pprof/profile"
)

// WritePprof writes the stacks that were seen, each under its cause, in nanoseconds of one execution.
func (p *Profile) WritePprof(to io.Writer) error {
	shares := p.circumstances.weigh(p.moments)
	program := &profile.Mapping{ID: 1, File: p.program, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}
	out := &profile.Profile{SampleType: []*profile.ValueType{{Type: "wall", Unit: "nanoseconds"}}, Mapping: []*profile.Mapping{program}}
	locations := map[frame]*profile.Location{}
	locate := func(f frame) *profile.Location {
		if locations[f] == nil {
			id := uint64(len(locations) + 1)
			function := &profile.Function{ID: id, Name: f.function, Filename: f.file}
			locations[f] = &profile.Location{ID: id, Mapping: program, Line: []profile.Line{{Function: function, Line: int64(f.line)}}}
			out.Function, out.Location = append(out.Function, function), append(out.Location, locations[f])
		}
		return locations[f]
	}
	for i, m := range p.moments {
		sample := &profile.Sample{Value: []int64{int64(p.ExecNs*shares[i] + 0.5)}}
		for _, f := range m.frames {
			sample.Location = append(sample.Location, locate(f))
		}
		sample.Location = append(sample.Location, locate(frame{function: "[" + p.circumstances.causeOf(m) + "]"}))
		out.Sample = append(out.Sample, sample)
	}
	return out.Write(to)
}
