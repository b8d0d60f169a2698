package tune

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
)

const maxCombinations = 1000

// plan is the matrix to measure.
type plan struct {
	axes        map[string][]string
	repeats     int
	duration    time.Duration
	mayFindLess bool
}

// readPlan lays a file, and then the given settings, over the default plan. That
// holds nothing which checks less, so nothing of the kind is recommended unasked.
func readPlan(path string, given map[string]string, has func(store string) bool) (*plan, error) {
	p := &plan{repeats: 3, duration: 300 * time.Millisecond, axes: map[string][]string{
		"store": {"auto"}, "reset": {"auto", "fork"}, "heap_gib": {"auto", "4"}, "sample_every": {"1000", "10000"}, "gate": {"off"},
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
		count *= len(values)
		if count > maxCombinations {
			return nil, fmt.Errorf("%s makes more than %d combinations: shorten its lists", path, maxCombinations)
		}
	}
	return p, nil
}

func (p *plan) set(key string, value config.Value) error {
	if key == "repeats" || key == "seconds" {
		number, err := strconv.ParseFloat(strings.Join(value.Items, ","), 64)
		if err != nil || !(number > 0 && number <= 1000) || (key == "repeats" && number != float64(int(number))) {
			return fmt.Errorf("%s is %q: give a number above 0 and up to 1000, and a whole one for repeats", key, strings.Join(value.Items, ","))
		}
		if key == "repeats" {
			p.repeats = int(number)
		} else {
			p.duration = time.Duration(number * float64(time.Second))
		}
		return nil
	}
	if len(value.Items) == 0 {
		return fmt.Errorf("%s is an empty list: give at least one value", key)
	}
	p.axes[key] = nil
	for _, item := range value.Items {
		text := strings.TrimSpace(item)
		if slices.Contains([]string{"store", "reset", "gate", "gate_use", "policy", "heap_gib"}, key) {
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

// builtInDefaults gives the same keys the values that they have when nothing sets them.
func builtInDefaults(settings map[string]string) map[string]string {
	defaults := maps.Clone(settings)
	for _, key := range config.Keys {
		if _, has := defaults[key.Name]; has {
			defaults[key.Name] = key.Default
		}
	}
	return defaults
}

// defaults are what every row is held against. A key with one value is fixed, there too.
func (p *plan) defaults() map[string]string {
	first := map[string]string{}
	for key, values := range p.axes {
		first[key] = values[0]
	}
	defaults := builtInDefaults(first)
	for key, values := range p.axes {
		if len(values) == 1 {
			defaults[key] = values[0]
		}
	}
	return defaults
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
