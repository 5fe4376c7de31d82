//go:build packaging

package e2e

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/balancermanager/balancer-manager/test/harness"
)

// imageConfig says how to run an image.
type imageConfig struct {
	User            string
	Entrypoint, Env []string
}

// unpackImage puts the files of this machine's image, as `make image` left it, in a folder.
func unpackImage(t *testing.T, folder string) imageConfig {
	t.Helper()
	layout, err := harness.RepoPath("dist/image")
	must(t, err)
	type reference struct {
		Digest   string
		Platform struct{ Architecture string }
	}
	blob := func(r reference) string {
		return filepath.Join(layout, "blobs", strings.Replace(r.Digest, ":", "/", 1))
	}
	read := func(path string, into any) {
		content, err := os.ReadFile(path)
		must(t, err)
		must(t, json.Unmarshal(content, into, json.MatchCaseInsensitiveNames(true)))
	}

	var tags, platforms struct{ Manifests []reference }
	read(filepath.Join(layout, "index.json"), &tags)
	read(blob(tags.Manifests[0]), &platforms)
	ours := slices.IndexFunc(platforms.Manifests, func(r reference) bool { return r.Platform.Architecture == runtime.GOARCH })
	if ours < 0 {
		t.Fatalf("there is no image for %s", runtime.GOARCH)
	}
	var manifest struct {
		Config reference
		Layers []reference
	}
	read(blob(platforms.Manifests[ours]), &manifest)
	for _, layer := range manifest.Layers {
		if output, err := exec.CommandContext(t.Context(), "tar", "-xzf", blob(layer), "-C", folder).CombinedOutput(); err != nil {
			must(t, fmt.Errorf("%w: %s", err, output))
		}
	}
	var image struct{ Config imageConfig }
	read(blob(manifest.Config), &image)
	return image.Config
}
