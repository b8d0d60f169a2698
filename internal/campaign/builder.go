package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/workdir"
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

// Building says how a bundle is made of a program, which may be one without source.
type Building struct {
	Build  func(context.Context, Order) error
	Binary bool
	// Recipe has absolute folders, as a bundle's has.
	Recipe bundle.Recipe
}

// bundleMaker keeps a current bundle in the campaign's folder.
type bundleMaker struct {
	Building
	folder   *workdir.Owner
	tell     func(line string)
	mayHurry bool

	// built is the path of the bundle that ready has written, and replaced that of a link to the one before, if any.
	built, replaced string
	// rest is the order that completes a hurried bundle. Its build goes on beside the campaign until cancel is called.
	rest   *Order
	cancel func()
	// completion receives the result of that build. It is nil if there is none to wait for.
	completion chan error
}

// Refresh gives the path of a current bundle of the program that a campaign has tested, and builds one in its folder if need be.
// While the campaign runs, its bundle stays as it is.
func Refresh(ctx context.Context, c workdir.Campaign, path string, building Building, tell func(line string)) (string, error) {
	manifest, err := bundle.ReadManifest(path)
	if err != nil {
		return "", fmt.Errorf("the bundle of %s cannot be opened (%w): name one before the folder", c, err)
	}
	if whyStale(manifest, path) == "" && manifest.Pending == nil {
		return path, nil
	}
	folder, err := c.Own()
	if errors.Is(err, workdir.ErrInUse) {
		return path, nil
	} else if err != nil {
		return "", err
	}
	defer folder.Release()
	b := bundleMaker{Building: building, folder: folder, tell: tell}
	if path, err = b.ready(ctx, path); err != nil {
		return "", err
	}
	// The program's file may be another program's by now.
	if built, err := bundle.ReadManifest(path); err == nil && !built.Identity.IsRebuildOf(manifest.Identity) {
		return "", errors.Join(fmt.Errorf("%s is no longer the program of %s: name a bundle before the folder", manifest.Source.Path, c), b.undo())
	}
	return path, nil
}

// whyStale is empty for a bundle that is current.
func whyStale(m *bundle.Manifest, path string) string {
	switch changed := m.Stale(); {
	case changed != "":
		return fmt.Sprintf("%s has changed since %s was built", changed, path)
	case m.IsOutdated():
		return fmt.Sprintf("%s %v", path, bundle.ErrOutdated)
	default:
		return ""
	}
}

// ready gives the path of a current bundle for a program or a bundle.
func (b *bundleMaker) ready(ctx context.Context, given string) (path string, err error) {
	o, why, err := b.orderFor(given)
	if o == nil {
		return given, err
	}
	o.Program, _ = filepath.Abs(o.Program)
	o.Bundle, o.Hurried = b.folder.Bundle(o.Program), b.mayHurry
	if kept, err := bundle.ReadManifest(o.Bundle); err == nil && o.isOf(kept) {
		if why == "" {
			o.like(kept)
		}
		isCurrent := whyStale(kept, o.Bundle) == "" && kept.Source == bundle.SourceOf(o.Program)
		switch {
		case isCurrent && kept.Pending == nil:
			return o.Bundle, nil
		case isCurrent:
			why = o.Bundle + " was left unfinished"
		default:
			why = cmp.Or(why, whyStale(kept, o.Bundle), o.Program+" has changed since "+o.Bundle+" was built")
		}
	}
	if why != "" {
		b.tell(fmt.Sprintf("%s: building %s with the same options", why, o.Bundle))
	}
	return o.Bundle, b.build(ctx, *o)
}

// isOf reports whether a bundle was built from the order's program, in the way that it asks.
func (o *Order) isOf(m *bundle.Manifest) bool {
	return m.Source.Path == o.Program && m.Emulated() == o.Binary && (!o.hasRecipe() || reflect.DeepEqual(o.Recipe, m.Guest.Recipe))
}

// orderFor is nil if the user has given a current bundle. For a stale one it says why that will not do.
func (b *bundleMaker) orderFor(given string) (o *Order, why string, err error) {
	o = &Order{Program: given, Binary: b.Binary, Recipe: b.Recipe}
	if _, err := os.Stat(given); err != nil && b.Binary {
		if installed, err := exec.LookPath(given); err == nil {
			o.Program = installed
		}
	}
	manifest, err := bundle.ReadManifest(o.Program)
	switch {
	case errors.Is(err, bundle.ErrNotBundle):
		return o, "", nil
	case errors.Is(err, os.ErrNotExist):
		return nil, "", fmt.Errorf("there is no %s: give the path of a program that sanshift-cc built, or of a bundle", given)
	case err != nil:
		return nil, "", err
	}
	why = whyStale(manifest, given)
	switch {
	case why == "" && (manifest.Pending == nil || b.mayHurry):
		return nil, "", nil
	case manifest.IsInPlace() || bundle.SourceOf(manifest.Source.Path).Modified == 0:
		return nil, "", fmt.Errorf("%s: %s", cmp.Or(why, given+" is unfinished"), manifest.Rebuild())
	default:
		o.Program = manifest.Source.Path
		o.like(manifest)
		return o, why, nil
	}
}

func (b *bundleMaker) build(ctx context.Context, o Order) error {
	if err := b.folder.Claim(o.Bundle); err != nil {
		return err
	}
	if replaced := filepath.Join(b.folder.Scratch(), filepath.Base(o.Bundle)); os.Link(o.Bundle, replaced) == nil {
		b.replaced = replaced
	}
	if err := b.Build(ctx, o); err != nil {
		return err
	}
	b.built = o.Bundle
	manifest, err := bundle.ReadManifest(o.Bundle)
	if err == nil && manifest.Pending != nil {
		b.tell("fuzzing begins now, with every input checked; CmpLog, the dictionary and the other stores follow when they are built")
		o.Hurried, o.Completing = false, true
		b.rest = &o
	}
	return err
}

// undo gives the campaign its own bundle back, when the new one has turned out to be of another program.
func (b *bundleMaker) undo() error {
	switch {
	case b.built != "" && b.replaced != "":
		return os.Rename(b.replaced, b.built)
	case b.built != "" && b.folder.HasResults():
		return os.Remove(b.built)
	default:
		return nil
	}
}

func (b *bundleMaker) beginCompletion(ctx context.Context) {
	if b.replaced != "" {
		_ = os.Remove(b.replaced) // the scratch folder goes in any case
	}
	if b.rest == nil {
		return
	}
	ctx, b.cancel = context.WithCancel(ctx)
	b.completion = make(chan error, 1)
	go func() { b.completion <- b.Build(ctx, *b.rest) }()
}

// hasCompleted is true from the end of that build until takeCompletion.
func (b *bundleMaker) hasCompleted() bool { return len(b.completion) > 0 }

// takeCompletion comes between the instances' end and their resuming with the whole bundle.
func (b *bundleMaker) takeCompletion() error {
	defer b.cancel()
	err := <-b.completion
	b.completion = nil
	if err == nil {
		b.tell("resuming with the whole of " + b.built)
	}
	return err
}

// awaitCompletion leaves a whole bundle for other commands, unless the campaign has failed or the user has stopped it.
func (b *bundleMaker) awaitCompletion(ctx context.Context, failed bool) error {
	if b.completion == nil {
		return nil
	}
	defer b.cancel()
	if failed {
		b.cancel()
	} else if !b.hasCompleted() && ctx.Err() == nil {
		b.tell("finishing " + b.built)
	}
	if err := <-b.completion; !failed && ctx.Err() == nil {
		return err
	}
	return nil
}
