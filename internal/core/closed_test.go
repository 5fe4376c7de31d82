package core

import (
	"slices"
	"testing"

	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

func TestClosedTargets(t *testing.T) {
	closed := func(groups ...[]*facts.Pod) Target {
		return running(groups...).with(func(t *Target) { t.Closed = true })
	}
	for name, test := range map[string]struct {
		in   Input
		want []int64
	}{
		"stand-ins come first":         {even(4, closed(noticed(2)), running(working(2))), []int64{2, 4}},
		"each pod goes once covered":   {even(4, closed(noticed(2)), running(working(3), young(1))), []int64{1, 4}},
		"and the last too":             {even(4, closed(noticed(2)), running(working(4))), []int64{0, 4}},
		"no probe follows":             {even(4, closed().failed(v1alpha1.TargetEvacuated, 0), running(working(4))), []int64{0, 4}},
		"an earlier probe goes":        {even(4, closed(pending(1)).failed(v1alpha1.TargetNodeDown, 0), running(working(4))), []int64{0, 4}},
		"a minimum starts nothing":     {even(4, closed().with(func(t *Target) { t.Min = 2 }), running(working(4))), []int64{0, 4}},
		"a scale-up goes elsewhere":    {inOrder(6, closed(), running()), []int64{0, 6}},
		"with nowhere to go, all stay": {even(4, closed(noticed(2)), closed(noticed(2))).with(strategy(1, 2)), []int64{2, 2}},
		"and none is added":            {even(8, closed(noticed(2)), closed(noticed(2))), []int64{2, 2}},
		"it returns in one step":       {even(6, running().failed(v1alpha1.TargetEvacuated, 0), running(working(6))), []int64{3, 6}},
	} {
		var got []int64
		for _, outcome := range Decide(test.in).Targets {
			got = append(got, outcome.Size)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: the sizes are %v, want %v", name, got, test.want)
		}
	}
}
