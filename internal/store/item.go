package store

import "io"

// Item is a live post and, if it is a repost, its live original.
type Item struct {
	*Post
	Original *Post
}

// A repost's JSON gains its original as a last member.
var beforeOriginal, afterOriginal = []byte(`,"original":`), []byte(`}`)

// parts is the item as clients see it, in pieces that it shares with the cache.
func (it Item) parts() [4][]byte {
	if it.Original == nil {
		return [4][]byte{it.JSON}
	}
	return [4][]byte{it.JSON[:len(it.JSON)-1], beforeOriginal, it.Original.JSON, afterOriginal}
}

// Size is the length of the item's JSON.
func (it Item) Size() int {
	if it.Original == nil {
		return len(it.JSON)
	}
	return len(it.JSON) + len(beforeOriginal) + len(it.Original.JSON)
}

// AppendJSON appends the item as clients see it.
func (it Item) AppendJSON(dst []byte) []byte {
	if it.Original == nil {
		return append(dst, it.JSON...)
	}
	for _, part := range it.parts() {
		dst = append(dst, part...)
	}
	return dst
}

// WriteJSON writes the item as clients see it, without copying it.
func (it Item) WriteJSON(w io.Writer) error {
	for _, part := range it.parts() {
		if len(part) == 0 {
			break
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}
