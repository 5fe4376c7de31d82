package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/balancermanager/balancer-manager/test/harness"
)

const (
	oursName  = "ours"
	floorName = "floor"
)

// program is a controller to measure.
type program struct {
	name, path string
	args       []string
}

func ourProgram(path string) (program, error) {
	webhook, err := harness.WebhookFlag()
	return program{name: oursName, path: path, args: []string{"--bind-address=" + harness.Loopback, "--secure-port=0", webhook}}, err
}

// parsePeer reads "NAME=PATH ARG...".
func parsePeer(text string) (program, error) {
	name, commandLine, _ := strings.Cut(text, "=")
	words := strings.Fields(commandLine)
	if name == "" || len(words) == 0 || strings.ContainsAny(name, "/|") {
		return program{}, errors.New(`must be "NAME=PATH ARG...", with no / or | in NAME`)
	}
	if name == oursName || name == floorName {
		return program{}, fmt.Errorf("the name %q is taken", name)
	}
	path, err := exec.LookPath(words[0])
	return program{name: name, path: path, args: words[1:]}, err
}

// start runs the program as the contender. If it ends before the context does, it calls fail.
func (p program) start(ctx context.Context, fail context.CancelCauseFunc, c *cluster) (*harness.Process, error) {
	args := slices.Concat([]string{"--kubeconfig=" + c.contenderKubeconfig}, p.args)
	process, err := c.Run(ctx, harness.Command{Name: p.name, Path: p.path, Args: args})
	if err != nil {
		return nil, err
	}
	go func() {
		if state, err := process.Wait(ctx); err == nil {
			fail(fmt.Errorf("it ended with %v", state))
		}
	}()
	return process, nil
}

var peakMemory = mebibytes("Peak resident memory")

// usage is what a process has taken since its start.
type usage struct{ cpuSeconds, peakBytes float64 }

// usageOf reads /proc, because the peak that wait4 reports includes the parent's memory.
func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, fmt.Errorf("reading CPU and memory, which needs Linux: %w", err)
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return usage{stat.CPUTime(), float64(status.VmHWM)}, errors.Join(statErr, statusErr)
}
