package facts

import "testing"

func TestSizeForIsTheInverseOfAt(t *testing.T) {
	for replicas := range int64(12) {
		for ready := range replicas + 1 {
			for _, rolling := range []int64{0, replicas} {
				s := Survivors{Ready: ready, Certain: ready, ahead: replicas - ready, RolloutSize: rolling}
				for n := int64(1); n <= ready; n++ {
					if size := s.SizeFor(n); s.At(size) < n || s.At(size-1) >= n {
						t.Errorf("%+v: %d is not the least size that keeps %d", s, size, n)
					}
				}
			}
		}
	}
}
