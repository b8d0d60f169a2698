package tune

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/variants"
)

const maxCombinations = 1000

// plan is the matrix to measure.
type plan struct {
	axes     map[string][]string
	repeats  int
	duration time.Duration
}

// readPlan lays a file, and then the given settings, over the default plan. That
// holds nothing which checks less, so nothing of the kind is recommended unasked.
func readPlan(path string, given map[string]string, has func(store string) bool) (*plan, error) {
	p := &plan{repeats: 3, duration: 300 * time.Millisecond, axes: map[string][]string{
		"store": {"auto"}, "reset": {"rewind", "fork"}, "heap_gib": {"auto", "4"}, "sample_every": {"1000", "10000"}, "gate": {"off"},
	}}
	for _, store := range variants.Stores() {
		if store.Complete && has(store.Name) {
			p.axes["store"] = append(p.axes["store"], store.Name)
		}
	}
	if path != "" {
		values, err := config.ReadFile(path, "repeats", "seconds")
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			if err := p.set(key, value); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	for key, value := range given {
		p.axes[key] = []string{value}
	}
	count := 1
	for _, values := range p.axes {
		if count *= len(values); count > maxCombinations {
			return nil, fmt.Errorf("%s makes more than %d combinations: shorten its lists", path, maxCombinations)
		}
	}
	return p, nil
}

func (p *plan) set(key string, value any) error {
	if key == "repeats" || key == "seconds" {
		number, err := strconv.ParseFloat(fmt.Sprint(value), 64)
		if err != nil || !(number > 0 && number <= 1000) || (key == "repeats" && number != float64(int(number))) {
			return fmt.Errorf("%s is %q: give a number above 0 and up to 1000, and a whole one for repeats", key, fmt.Sprint(value))
		}
		if key == "repeats" {
			p.repeats = int(number)
		} else {
			p.duration = time.Duration(number * float64(time.Second))
		}
		return nil
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	if len(list) == 0 {
		return fmt.Errorf("%s is an empty list: give at least one value", key)
	}
	p.axes[key] = nil
	for _, item := range list {
		text := strings.TrimSpace(fmt.Sprint(item))
		if slices.Contains([]string{"store", "reset", "gate", "policy", "heap_gib"}, key) {
			text = strings.ToLower(text)
		}
		if _, err := config.Load(map[string]string{key: text}); err != nil {
			return err
		}
		if !slices.Contains(p.axes[key], text) {
			p.axes[key] = append(p.axes[key], text)
		}
	}
	return nil
}

// combinations leaves out those that differ only in what means nothing to their store.
func (p *plan) combinations() []map[string]string {
	all := []map[string]string{{}}
	for _, key := range slices.Sorted(maps.Keys(p.axes)) {
		var longer []map[string]string
		for _, settings := range all {
			for _, value := range p.axes[key] {
				next := maps.Clone(settings)
				next[key] = value
				longer = append(longer, next)
			}
		}
		all = longer
	}
	return slices.DeleteFunc(all, func(s map[string]string) bool {
		store := variants.Named(s["store"])
		return store != nil && store.HeapClasses == nil && s["heap_gib"] != p.axes["heap_gib"][0]
	})
}
