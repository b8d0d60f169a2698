package detect

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/metadata"
	"github.com/sanshift/sanshift/rbtree"
	"github.com/sanshift/sanshift/test/kit"
)

func init() { _ = flag.Set("rapid.seed", "1") } // rapid has defined the flag by now

const (
	slot  = 32
	slots = 200
	// A page begins in the middle of a slot, where tokens need special care.
	firstSlot = abi.SmallHeap + 4096 - 100*slot - slot/2
)

// experiment does the same to a naive model and to the Go tree, and writes it down for a C store.
type experiment struct {
	t            *rapid.T
	model        [slots * slot]metadata.Kind
	tree         *rbtree.Store
	script, want strings.Builder
}

func (e *experiment) paint(begin, end int, kind metadata.Kind) {
	for i := begin; i < end; i++ {
		e.model[i] = kind
	}
	e.tree.Paint(uint64(firstSlot+begin), uint64(firstSlot+end), kind)
	fmt.Fprintln(&e.script, "p", firstSlot+begin, firstSlot+end, uint8(kind))
}

func (e *experiment) check(begin, end int) {
	want := uint64(0)
	if at := slices.IndexFunc(e.model[begin:end], func(k metadata.Kind) bool { return k != metadata.Addressable }); at >= 0 {
		want = uint64(firstSlot + begin + at)
	}
	got, poisoned := e.tree.Check(uint64(firstSlot+begin), uint64(firstSlot+end))
	if found, _ := e.tree.Find(uint64(firstSlot + begin)); got != want || poisoned != (want != 0) || found.Kind != e.model[begin] {
		e.t.Fatalf("the Go tree finds %#x and %+v in [%d, %d), and the model %#x", got, found, begin, end, want)
	}
	fmt.Fprintln(&e.script, "c", firstSlot+begin, firstSlot+end)
	fmt.Fprintln(&e.want, want)
}

func (e *experiment) checkAround(at int) {
	for range 4 {
		begin := min(max(0, at+rapid.IntRange(-20, 20).Draw(e.t, "from")), len(e.model)-1)
		e.check(begin, min(len(e.model), begin+rapid.SampledFrom([]int{1, 2, 4, 8, 16, 63, 64, 65, 700}).Draw(e.t, "size")))
	}
}

func checkStore(t *testing.T, name, flags string, step func(*experiment)) {
	driver := kit.MakeOnce(t, name+"-driver", `clang -O2 -std=gnu2x -D_GNU_SOURCE -fno-strict-aliasing -I../.. `+flags+` store_driver.c -o "$OUT"`)
	rapid.Check(t, func(t *rapid.T) {
		e := &experiment{t: t, tree: rbtree.New()}
		for range 300 {
			step(e)
		}
		cmd := exec.Command(driver)
		cmd.Stdin = strings.NewReader(e.script.String())
		if got, err := cmd.Output(); err != nil || string(got) != e.want.String() {
			t.Fatalf("the C store differs from the model (%v)", err)
		}
	})
}

var (
	poisonKinds = rapid.SampledFrom([]metadata.Kind{metadata.HeapRedzone, metadata.Freed, metadata.AfterScope})
	treeFlags   = `-DWITH_TREE -DSTORE='"rbtree/child/store.c"'`
)

func TestEveryStoreFollowsTheModel(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{
		"shadow": `-DSTORE='"minshadow/child/shadow.c"'`, "tree": treeFlags, "token": `-DWITH_TREE -DSTORE='"token/child/token.c"'`,
	} {
		t.Run(name, func(t *testing.T) {
			checkStore(t, name, flags, func(e *experiment) {
				// An object of any size, or none, and poison for the rest of its slots.
				begin := slot * rapid.IntRange(80, slots-21).Draw(e.t, "slot")
				end := begin + slot*rapid.IntRange(1, 20).Draw(e.t, "slots")
				size := rapid.IntRange(0, end-begin).Draw(e.t, "object")
				if size%slot > slot-metadata.Granule {
					size -= metadata.Granule
				}
				e.paint(begin, end, metadata.Addressable)
				e.paint(begin, begin+size, metadata.Addressable)
				e.paint(begin+size, end, poisonKinds.Draw(e.t, "kind"))
				e.checkAround(begin)
				e.checkAround(begin + size)
			})
		})
	}
}

func TestBothTreesStayBalancedAndMinimal(t *testing.T) {
	t.Parallel()
	checkStore(t, "tree", treeFlags, func(e *experiment) {
		begin := rapid.IntRange(0, len(e.model)-200).Draw(e.t, "begin")
		end := begin + rapid.IntRange(0, 200).Draw(e.t, "length")
		e.paint(begin, end, rapid.OneOf(poisonKinds, rapid.Just(metadata.Addressable)).Draw(e.t, "kind"))
		e.checkAround(end)
		runs := slices.DeleteFunc(slices.Compact(slices.Clone(e.model[:])), func(k metadata.Kind) bool { return k == metadata.Addressable })
		if e.tree.Len() != len(runs) {
			e.t.Fatalf("the Go tree has %d intervals for %d runs", e.tree.Len(), len(runs))
		}
		fmt.Fprintln(&e.script, "n")
		fmt.Fprintln(&e.want, len(runs))
	})
}
