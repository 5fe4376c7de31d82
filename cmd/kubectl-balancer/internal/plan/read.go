package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/resource"
)

// reader feeds files to kubectl's own decoder. It opens them itself only to bound their size.
type reader struct {
	stdin   io.Reader
	builder *resource.Builder
	// room is how many more bytes may be read.
	room int
}

// read visits the objects in files, in the manifests of folders, and for "-" in stdin. It holds only
// one decoded document at a time.
func read(paths []string, stdin io.Reader, visit func(*resource.Info) error) error {
	r := &reader{stdin: stdin, builder: resource.NewLocalBuilder().Unstructured().Flatten(), room: maxInputBytes}
	for _, path := range paths {
		if err := r.addPath(path); err != nil {
			return err
		}
	}
	// The builder goes on through a List after an error, and would gather one for each item.
	var refused error
	err := r.builder.Do().Visit(func(info *resource.Info, err error) error {
		if err == nil && refused == nil {
			refused = visit(info)
		}
		return cmp.Or(err, refused)
	})
	return cmp.Or(refused, shorten(err))
}

func (r *reader) addPath(path string) error {
	if path == "-" {
		return r.addStream("standard input", r.stdin)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return r.addFile(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		return entry.IsDir() || !slices.Contains(resource.FileExtensions, filepath.Ext(entry.Name()))
	})
	if len(entries) == 0 {
		return fmt.Errorf("the folder %s has no file that ends in one of %v", path, resource.FileExtensions)
	}
	for _, entry := range entries {
		if err := r.addFile(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.addStream(path, file)
}

func (r *reader) addStream(name string, stream io.Reader) error {
	text := transform.NewReader(stream, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(text, int64(r.room)+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if r.room, err = checkLimits(content, r.room); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r.builder.Stream(bytes.NewReader(content), name)
	return nil
}

// shorten cuts an error of the decoder, which may quote a whole document.
func shorten(err error) error {
	const most = 500
	if err == nil || len(err.Error()) <= most {
		return err
	}
	return errors.New(err.Error()[:most] + "...")
}
