package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
)

// Order asks for a bundle.
type Order struct {
	Program, Bundle string
	Binary          bool
	Recipe          bundle.Recipe
	// Stores and PluginEdges are the options of `sanshift build`.
	Stores      []string
	PluginEdges int
	// Hurried allows a bundle with variants pending. Completing is set for the build that follows one.
	Hurried, Completing bool
}

// like takes the options with which an earlier bundle was built.
func (o *Order) like(earlier *bundle.Manifest) {
	if o.Binary = earlier.Emulated(); !o.Binary {
		o.Stores, o.PluginEdges = earlier.Stores(), earlier.PluginEdges
	} else if !o.hasRecipe() {
		o.Recipe = earlier.Guest.Recipe
	}
}

func (o *Order) hasRecipe() bool { return !reflect.DeepEqual(o.Recipe, bundle.Recipe{}) }

// readyBundle leaves the path of a current bundle in the job. A new one goes into the output folder.
// If that has variants pending, it gives the order that will complete it.
func (c *campaign) readyBundle(ctx context.Context) (rest *Order, err error) {
	o, why, err := c.orderForGiven()
	if o == nil {
		return nil, err
	}
	o.Program, _ = filepath.Abs(o.Program)
	o.Bundle = filepath.Join(c.Output, filepath.Base(o.Program)+".fuzz")
	c.Bundle, c.Binary, o.Hurried = o.Bundle, o.Binary, c.mayHurry()
	if kept, err := manifestOf(o.Bundle); err == nil && kept.Source.Path == o.Program && kept.Emulated() == o.Binary &&
		(!o.hasRecipe() || reflect.DeepEqual(o.Recipe, kept.Guest.Recipe)) {
		if why == "" {
			o.like(kept)
		}
		switch changed := kept.Stale(); {
		case changed == "" && kept.Source == bundle.SourceOf(o.Program) && kept.Pending == nil:
			return nil, nil
		case why != "":
		case changed != "":
			why = changedSince(changed, o.Bundle)
		case kept.Pending == nil:
			why = changedSince(o.Program, o.Bundle)
		default:
			why = o.Bundle + " was left unfinished"
		}
	}
	if why != "" {
		c.Tell(fmt.Sprintf("%s: building %s with the same options", why, o.Bundle))
	}
	if err := c.Build(ctx, *o); err != nil {
		return nil, err
	}
	built, err := manifestOf(o.Bundle)
	if err != nil || built.Pending == nil {
		return nil, err
	}
	c.Tell("fuzzing begins now, with every input checked; CmpLog, the dictionary and the other stores follow when they are built")
	o.Hurried, o.Completing = false, true
	return o, nil
}

func changedSince(file, bundle string) string {
	return fmt.Sprintf("%s has changed since %s was built", file, bundle)
}

// orderForGiven is nil if the user has given a current bundle. For a stale one it says why that will not do.
func (c *campaign) orderForGiven() (o *Order, why string, err error) {
	o = &Order{Program: c.Bundle, Binary: c.Binary, Recipe: c.Recipe}
	if _, err := os.Stat(o.Program); err != nil && c.Binary {
		if installed, err := exec.LookPath(o.Program); err == nil {
			o.Program = installed
		}
	}
	switch given, err := manifestOf(o.Program); {
	case errors.Is(err, bundle.ErrNotBundle):
		return o, "", nil
	case errors.Is(err, os.ErrNotExist):
		return nil, "", fmt.Errorf("there is no %s: give the path of a program that sanshift-cc built, or of a bundle", o.Program)
	case err != nil || given.Stale() == "":
		return nil, "", err
	case given.Engine != "":
		return nil, "", fmt.Errorf("%s has been built again since %s was: %s", given.Stale(), o.Program, given.Rebuild())
	default:
		why, o.Program = changedSince(given.Stale(), o.Program), given.Source.Path
		o.like(given)
		return o, why, nil
	}
}

func manifestOf(path string) (*bundle.Manifest, error) {
	b, err := bundle.Open(path, path)
	if err != nil {
		return nil, err
	}
	return &b.Manifest, b.Close()
}

// mayHurry reports whether the default store is all that the campaign needs to begin.
func (c *campaign) mayHurry() bool {
	s, err := config.Load(c.Settings)
	return err == nil && c.Engine != config.LibFuzzer && s.Gate == gate.Off && (s.Store == config.Auto || variants.Named(s.Store) == variants.Default)
}

// completion is a build that goes on beside the campaign.
type completion struct {
	done   chan struct{}
	err    error
	cancel func()
}

func (c *campaign) complete(ctx context.Context, o Order) *completion {
	b := &completion{done: make(chan struct{})}
	ctx, b.cancel = context.WithCancel(ctx)
	go func() {
		defer close(b.done)
		b.err = c.Build(ctx, o)
	}()
	return b
}

func (b *completion) isDone() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// awaitCompletion leaves a whole bundle for other commands, unless the campaign has failed or the user has stopped it.
func (c *campaign) awaitCompletion(ctx context.Context, failed bool) error {
	b := c.completion
	if b == nil {
		return nil
	}
	defer b.cancel()
	if failed {
		b.cancel()
	} else if !b.isDone() && ctx.Err() == nil {
		c.Tell("finishing " + c.Bundle)
	}
	if <-b.done; failed || ctx.Err() != nil {
		return nil
	}
	return b.err
}

// takeUpCompletion comes between the instances' end and their resuming with the whole bundle.
func (c *campaign) takeUpCompletion() error {
	b := c.completion
	if c.completion = nil; b.err != nil {
		return b.err
	}
	b.cancel()
	c.earlier += c.fuzzer.progress().executions
	c.removeCounts()
	c.Tell("resuming with the whole of " + c.Bundle)
	whole, err := manifestOf(c.Bundle)
	if err == nil {
		c.manifest = *whole
	}
	return err
}
