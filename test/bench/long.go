package main

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"slices"
)

func encodeJPEG(w io.Writer, picture image.Image) error { return jpeg.Encode(w, picture, nil) }

// pictures gives one of waves and grain in each format.
func pictures(width, height int, formats ...func(io.Writer, image.Image) error) func() ([][]byte, error) {
	return func() (seeds [][]byte, _ error) {
		picture, grain := image.NewRGBA(image.Rect(0, 0, width, height)), rand.New(rand.NewPCG(1, 1))
		for y := range height {
			for x := range width {
				wave := func(scale float64) uint8 {
					return uint8(127 + 120*math.Sin(float64(x)/scale)*math.Cos(float64(y)/scale))
				}
				picture.Set(x, y, color.RGBA{wave(9) & 0xf0, wave(31) + uint8(grain.IntN(8)/7*8), wave(101), 255})
			}
		}
		for _, encode := range formats {
			var seed bytes.Buffer
			if err := encode(&seed, picture); err != nil {
				return nil, err
			}
			seeds = append(seeds, seed.Bytes())
		}
		return seeds, nil
	}
}

var longPictures = map[string]func() ([][]byte, error){
	"libstb":        pictures(1024, 640, encodeJPEG, png.Encode),
	"libpng1.6":     pictures(1600, 1200, png.Encode),
	"libjpeg-turbo": pictures(1600, 1200, encodeJPEG),
}

// thrice makes the pass that warms up long enough to hold the first proof.
func thrice(load func() ([][]byte, error)) func() ([][]byte, error) {
	return func() ([][]byte, error) {
		seeds, err := load()
		return slices.Repeat(seeds, 3), err
	}
}

func (b *bench) longTargets() ([]target, error) {
	all, err := b.describedRecipes("test/bench/long")
	for i, t := range all {
		all[i].replayOnly = true
		if seeds := longPictures[t.name]; seeds != nil {
			all[i].seeds = seeds
		}
		all[i].seeds = thrice(all[i].seeds)
	}
	return all, err
}

func (b *bench) longRun(t target, s side, _ int) (measurement, error) {
	return b.replay(t, s, func([]byte) {})
}

// longRuns replays inputs of 10 to 100 ms, where only the checks count.
func (b *bench) longRuns() error {
	all, err := b.longTargets()
	if err != nil || len(all) == 0 {
		return err
	}
	r, err := interleave(b.runs, all, b.chooseSides(plainSide, asanSide, defaultSide, patternSide), b.longRun)
	if err == nil {
		r.print("Long runs", medianOf("ms", "%.1f", func(m measurement) float64 { return 1e3 / m.perSecond }), times(plainSide), times(asanSide))
		r.printHeldOutApart("the long runs")
	}
	return err
}
