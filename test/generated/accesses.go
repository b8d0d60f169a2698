package generated

import "fmt"

// object is memory that a statement may use. Both twins may touch the bytes from begin to end.
type object struct {
	name       string
	begin, end int
}

func (o object) at(offset int) string { return fmt.Sprintf("(%s + %d)", o.name, offset) }

// access is a statement, yet to be placed, that touches the first and the last of its bytes.
type access struct {
	template  string
	piece     piece
	alignment int
}

func unsignedOf(width int) string { return fmt.Sprint("u", 8*width) }

// newAccess makes one of at most so many bytes, which are at least 16.
func (w *writer) newAccess(room int) access {
	if w.oneIn(2) {
		return w.recordAccess(min(room, 64))
	}
	width := pick(w, 1, 2, 4, 8)
	count := w.between(1, min(room/width, pick(w, 2, 6, 40)))
	return access{w.oneOf("array"), piece{Type: unsignedOf(width), Count: count, Bytes: count * width}, width}
}

// recordAccess lays out a struct without padding, so that its last field ends where it does.
func (w *writer) recordAccess(room int) access {
	a := access{template: w.oneOf("record"), alignment: pick(w, 2, 4, 8, 8, 8)}
	p := &a.piece
	for size := a.alignment * w.between(2, min(room/a.alignment, pick(w, 2, 3, 8))); p.Bytes < size; {
		width := min(pick(w, 1, 2, 4, 4, 8, 8), a.alignment)
		if p.Bytes == 0 {
			width = a.alignment
		}
		for p.Bytes%width != 0 {
			width /= 2
		}
		p.Fields, p.Bytes = append(p.Fields, unsignedOf(width)), p.Bytes+width
	}
	p.Touched = []int{0, len(p.Fields) - 1}
	for range w.IntN(3) {
		p.Touched = append(p.Touched, w.IntN(len(p.Fields)))
	}
	w.Shuffle(len(p.Touched), func(i, j int) { p.Touched[i], p.Touched[j] = p.Touched[j], p.Touched[i] })
	return a
}

func (w *writer) place(a access, o object, offset int) string {
	a.piece.P = o.at(offset)
	return w.write(a.template, a.piece)
}

// accessInside favours the object's edges, where accesses meet one another and the planted one.
func (w *writer) accessInside(o object) string {
	a := w.newAccess(o.end - o.begin)
	last := o.end - a.piece.Bytes
	offset := pick(w, o.begin, last, w.between(o.begin, last))
	if aligned := offset - offset%a.alignment; aligned >= o.begin && !w.oneIn(3) {
		offset = aligned
	}
	return w.place(a, o, offset)
}

// accessEndingAt makes an access whose last byte is the one before the offset.
func (w *writer) accessEndingAt(o object, end int) string {
	a := w.newAccess(end - o.begin)
	return w.place(a, o, end-a.piece.Bytes)
}

func (w *writer) tableAccess(template, over string) string {
	return w.write(template, piece{Type: unsignedOf(pick(w, 1, 2, 4, 8)), Over: over})
}
