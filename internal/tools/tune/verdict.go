package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

const (
	// To recommend a change, the low end of its gain's confidence interval has to reach leastGain, and the middle leastLikelyGain.
	// A fixed choice gives up the defaults' switching, so it must be clearly better.
	leastGain, leastLikelyGain = 1.03, 1.1
	// A row is measured again while it has this share of the fastest one's speed, and ranks among so many. Each round takes one
	// fewer.
	closeShare     = 0.8
	mostContenders = 5
	// Each setting that differs from the defaults has to earn its place.
	worthOfChange = 0.92
)

// Gain is a ratio of speeds, with the ends of its 95% confidence interval.
type Gain struct {
	Settings map[string]string `json:"settings"`
	Ratio    float64           `json:"ratio"`
	Low      float64           `json:"low"`
	High     float64           `json:"high"`
}

// gainOf takes at least two ratios, each of measurements side by side.
func gainOf(ratios []float64) *Gain {
	n := float64(len(ratios))
	var mean, squares float64
	for _, ratio := range ratios {
		mean += math.Log(ratio) / n
	}
	for _, ratio := range ratios {
		squares += (math.Log(ratio) - mean) * (math.Log(ratio) - mean)
	}
	// The first factor is close to Student's t.
	margin := (1.96 + 2.4/(n-1) + 4/(n-1)/(n-1)) * math.Sqrt(squares/(n-1)/n)
	return &Gain{Ratio: math.Exp(mean), Low: math.Exp(mean - margin), High: math.Exp(mean + margin)}
}

func (g *Gain) stands() bool { return g.Low >= leastGain && g.Ratio >= leastLikelyGain }

func (g *Gain) String() string {
	return fmt.Sprintf("%.2f times as fast as the defaults (%.2f to %.2f)", g.Ratio, g.Low, g.High)
}

// checksLess says what of the settings misses bugs that the default store finds.
func checksLess(settings map[string]string) string {
	var reasons []string
	if store := variants.Named(settings["store"]); store != nil && !store.Complete {
		reasons = append(reasons, "the "+store.Name+" store misses some bugs")
	}
	if mode := gate.Mode(settings["gate"]); mode != "" && mode != gate.Off {
		reasons = append(reasons, "a gate leaves inputs unchecked")
	}
	return strings.Join(reasons, ", and ")
}

// findsLess compares with the defaults, which include what the user has fixed.
func (r *race) findsLess(row *Row) string {
	if row.Crashes < r.baseline.Crashes && !row.cutShort {
		return "finds fewer crashes"
	}
	if checksLess(differences(row.Settings, r.Defaults)) != "" {
		return "checks less"
	}
	return ""
}

// objection is why a row cannot be recommended, however fast it is.
func (r *race) objection(row *Row) string {
	switch {
	case row.Timeouts > r.baseline.Timeouts:
		return "more timeouts"
	case r.findsLess(row) != "" && !r.mayFindLess:
		return r.findsLess(row)
	case row.cutShort:
		return "too slow for a whole pass"
	default:
		return ""
	}
}

func fastestFirst(a, b *Row) int { return cmp.Compare(b.PerSecond.Median, a.PerSecond.Median) }

// contenders are the rows that could yet beat the defaults after so many further rounds, the most promising first.
func (r *race) contenders(rounds int) []*Row {
	rows := slices.DeleteFunc(slices.SortedStableFunc(slices.Values(r.Rows), fastestFirst), func(row *Row) bool { return r.objection(row) != "" })
	fastest := rows[0].PerSecond.Median
	rows = slices.DeleteFunc(rows, func(row *Row) bool { return row == r.baseline || row.PerSecond.Median < closeShare*fastest })
	slices.SortStableFunc(rows, func(a, b *Row) int { return cmp.Compare(r.worth(b), r.worth(a)) })
	return rows[:min(len(rows), max(2, mostContenders-rounds))]
}

// ratio is a row's speed as a multiple of the defaults', by the best measurement that there is.
func (r *race) ratio(row *Row) float64 {
	if row.gain != nil {
		return row.gain.Ratio
	}
	return row.PerSecond.Median / r.baseline.PerSecond.Median
}

func (r *race) worth(row *Row) float64 {
	return r.ratio(row) * math.Pow(worthOfChange, float64(len(differences(row.Settings, r.Defaults))))
}

// best is the row to recommend, and closest the one that has come nearest to that if none is, or nil.
func (r *race) best() (best, closest *Row) {
	best = r.baseline
	for _, row := range r.Rows {
		if row.gain != nil && row.gain.stands() && (best == r.baseline || r.worth(row) > r.worth(best)) {
			best = row
		}
		if row.gain != nil && (closest == nil || row.gain.Ratio > closest.gain.Ratio) {
			closest = row
		}
	}
	return best, closest
}

// rival is the fastest row that could be recommended, seems clearly faster than the best, and has not been held against the defaults. It may be nil.
func (r *race) rival() (rival *Row) {
	best, _ := r.best()
	for _, row := range r.Rows {
		if row.gain == nil && r.objection(row) == "" && r.ratio(row) >= leastGain*r.ratio(best) && (rival == nil || r.ratio(row) > r.ratio(rival)) {
			rival = row
		}
	}
	return rival
}

func (r *race) conclude() {
	best, closest := r.best()
	r.Gain = best.gain
	if best == r.baseline && closest != nil {
		r.Gain = closest.gain
	}
	for _, row := range r.Rows {
		if row.Note = cmp.Or(r.objection(row), r.findsLess(row)); row.Note == "" && r.ratio(row) > r.ratio(best) {
			row.Note = "no gain to count on"
		}
		// The machine's speed drifts, so the table takes the gain that the answer does.
		if s, scale := row.PerSecond, r.ratio(row)*r.baseline.PerSecond.Median/row.PerSecond.Median; row.gain != nil {
			row.PerSecond = Spread{s.Median * scale, s.Min * scale, s.Max * scale}
		}
	}
	slices.SortStableFunc(r.Rows, fastestFirst)
	best.Note = strings.TrimSuffix("recommended, "+best.Note, ", ")
	r.Best, r.Changes, r.FindsLess = best.Settings, differences(best.Settings, r.Defaults), cmp.Or(checksLess(best.Settings), r.findsLess(best))
}

// Answer is what to set and what that gains, and then some more sentences.
func (t *Tuning) Answer() []string {
	var lines []string
	switch {
	case len(t.Changes) > 0:
		lines = []string{"Set " + spell(t.Changes, ": ", " and ") + ".", "That is " + t.Gain.String() + "."}
	case t.Gain != nil:
		lines = []string{"Keep the defaults.", fmt.Sprintf("The closest, %s, is %s, which is no gain to count on.", spell(t.Gain.Settings, "=", " "), t.Gain)}
	default:
		lines = []string{"Keep the defaults.", "No other settings that find as much come close."}
	}
	if fixed := differences(t.Defaults, builtInDefaults(t.Defaults)); len(fixed) > 0 {
		lines = append(lines, "Here the defaults include what you have fixed: "+spell(fixed, "=", " ")+".")
	}
	if t.FindsLess != "" {
		lines = append(lines, t.Caution())
	}
	return lines
}

// Caution says that the best settings find less. It is printed, and is the config file's note.
func (t *Tuning) Caution() string {
	return "As asked for, these settings find less than the defaults: " + t.FindsLess + "."
}
