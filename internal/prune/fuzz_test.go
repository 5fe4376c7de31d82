package prune

import (
	"bytes"
	"testing"
)

// FuzzAppendWithout checks that cutting nothing changes nothing, and that a second cut finds nothing left.
func FuzzAppendWithout(f *testing.F) {
	unwanted := Fields{1: {2: nil, 3: {1: nil}}, 4: nil}
	inner := appendField(appendField(nil, 2, []byte("cut")), 3, appendField(nil, 1, []byte("deep")))
	f.Add(appendField(appendField(nil, 1, inner), 5, []byte("kept")))
	f.Add([]byte{0x0a, 0xff})
	f.Fuzz(func(t *testing.T, message []byte) {
		if whole := appendWithout(nil, message, nil); !bytes.Equal(whole, message) {
			t.Fatalf("with nothing to cut, %x became %x", message, whole)
		}
		once := appendWithout(nil, message, unwanted)
		if twice := appendWithout(nil, once, unwanted); len(once) > len(message) || !bytes.Equal(once, twice) {
			t.Errorf("%x became %x, and then %x", message, once, twice)
		}
	})
}
