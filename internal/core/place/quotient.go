package place

import (
	"cmp"
	"slices"
	"sort"
)

// Rounding selects the quotient by which the members of a tier compete for each replica.
type Rounding int64

// A member that holds n replicas has the quotient weight / (Rounding*n + 1).
const (
	// DHondt favours large weights.
	DHondt Rounding = 1
	// Webster rounds to the nearest.
	Webster Rounding = 2
)

// seat is a member while its tier is divided. Weights and counts fit in 31 bits, so the products
// that compare two quotients fit in an int64.
type seat struct {
	weight, held, limit int64
}

func (s seat) open() bool { return s.weight > 0 && s.held < s.limit }

// handOut gives up to n replicas, one by one, to the seat with the highest quotient, and returns
// how many it gave. It gets there in bulk: it searches for the most that the heaviest seat can
// hold while every other seat takes all that it would have won by then.
func (r Rounding) handOut(seats []seat, n int64) int64 {
	left := n
	for left > 0 {
		pivot, found := heaviest(seats)
		if !found {
			break
		}
		highest := min(pivot.limit, pivot.held+left)
		level := highest
		if r.cost(seats, pivot, level) > left {
			level = int64(sort.Search(int(highest), func(i int) bool { return r.cost(seats, pivot, int64(i)+1) > left }))
		}
		for i := range seats {
			won := r.wonBy(seats[i], pivot, level)
			seats[i].held += won
			left -= won
		}
		if level < highest {
			// Before the pivot's next replica, no lighter seat can win more than one.
			r.giveOneEach(seats, left)
			left = 0
		}
	}
	return n - left
}

func heaviest(seats []seat) (pivot seat, found bool) {
	for _, s := range seats {
		if s.open() && s.weight > pivot.weight {
			pivot = s
		}
	}
	return pivot, pivot.weight > 0
}

// cost is how many replicas are handed out by the time that the pivot holds level.
func (r Rounding) cost(seats []seat, pivot seat, level int64) (total int64) {
	for _, s := range seats {
		total += r.wonBy(s, pivot, level)
	}
	return total
}

// wonBy is how many more replicas s wins with a quotient no lower than the one with which the
// pivot wins its level-th.
func (r Rounding) wonBy(s, pivot seat, level int64) int64 {
	if level == 0 || !s.open() {
		return 0
	}
	divisor := r.divisor(level-1) * s.weight / pivot.weight
	wins := (divisor + int64(r) - 1) / int64(r)
	return max(0, min(wins, s.limit)-s.held)
}

func (r Rounding) divisor(held int64) int64 { return int64(r)*held + 1 }

// giveOneEach gives a replica to each of the n open seats with the highest quotients.
func (r Rounding) giveOneEach(seats []seat, n int64) {
	if n == 0 {
		return
	}
	open := make([]int, 0, len(seats))
	for i, s := range seats {
		if s.open() {
			open = append(open, i)
		}
	}
	slices.SortStableFunc(open, func(a, b int) int {
		return cmp.Compare(seats[b].weight*r.divisor(seats[a].held), seats[a].weight*r.divisor(seats[b].held))
	})
	for _, i := range open[:n] {
		seats[i].held++
	}
}
