package harness

import (
	"archive/zip"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// releasedCommit is the release that users upgrade from.
const releasedCommit = "17c9beb58928e1dd66fdc5fbf18e0ae69f087071"

// InstallReleased is [Cluster.Install] for the last release. A later Install is the upgrade.
func (c *Cluster) InstallReleased(ctx context.Context) error {
	manifests, err := ReleasedPath(ctx, "deploy/install.yaml")
	if err != nil {
		return err
	}
	return c.ApplyFiles(ctx, "", manifests)
}

// ReleasedPath returns an absolute path in the files of the last release, such as "deploy/chart".
// They are copied once from this repository's history into the user's cache folder.
func ReleasedPath(ctx context.Context, elements ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "balancer-manager", "released-"+releasedCommit[:12])
	return filepath.Join(append([]string{root}, elements...)...), exclusively(root, func() error {
		if exists(root) {
			return nil
		}
		return extractRelease(ctx, root)
	})
}

func extractRelease(ctx context.Context, root string) error {
	repository, err := RepoPath()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(root), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	archive, files := filepath.Join(scratch, "release.zip"), filepath.Join(scratch, "files")
	if _, err := output(exec.CommandContext(ctx, "git", "-C", repository, "archive", "--output="+archive, releasedCommit)); err != nil {
		return fmt.Errorf("reading the release from the repository's history, which a shallow clone lacks: %w", err)
	}
	reader, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := os.CopyFS(files, reader); err != nil {
		return err
	}
	return os.Rename(files, root)
}

// BuildReleased is [Build] for the last release. The executable is cached, and has no race detector.
func BuildReleased(ctx context.Context, folder string) (string, error) {
	root, err := ReleasedPath(ctx)
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", filepath.Base(folder))
	return path, exclusively(path, func() error {
		if exists(path) {
			return nil
		}
		partial := path + ".partial"
		if _, err := goCommand(ctx, filepath.Join(root, folder), []string{"CGO_ENABLED=0"}, "build", "-buildvcs=false", "-ldflags=-w", "-o", partial, "."); err != nil {
			return err
		}
		return os.Rename(partial, path)
	})
}
