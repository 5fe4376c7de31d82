package core

import "testing"

func TestSizeForIsTheInverseOfAt(t *testing.T) {
	for replicas := range int64(12) {
		for ready := range replicas + 1 {
			for _, rolling := range []int64{0, replicas} {
				s := survivors{ready: ready, certain: ready, ahead: replicas - ready, rolloutSize: rolling}
				for n := int64(1); n <= ready; n++ {
					if size := s.sizeFor(n); s.at(size) < n || s.at(size-1) >= n {
						t.Errorf("%+v: %d is not the least size that keeps %d", s, size, n)
					}
				}
			}
		}
	}
}
