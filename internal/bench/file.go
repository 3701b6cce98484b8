package bench

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/sjnode/sjnode/client"
)

// file publishes a bundle with one large file at one of two members.
func (r *run) file(ctx context.Context) error {
	s, err := r.studies(ctx, 2, 0)
	if err != nil {
		return err
	}
	defer s.down()
	// A tenth of it first, so that what any transfer takes is not put down to the size.
	whole := pick[int64](r, 100e6, 2e9)
	for serial, size := range []int64{whole / 10, whole} {
		dir, author := filepath.Join(r.dir, "study"), s.author(serial)
		r.say("writing %d MB", size/1e6)
		c, err := author.client()
		if err = errors.Join(err, s.write(dir, serial, size)); err != nil {
			return err
		}
		var published *client.Publication
		spent, err := s.measure(ctx, "file", time.Second, func() (err error) {
			published, err = c.Publish(ctx, author.key, dir, client.PublishOptions{Host: author.home.Name})
			return err
		})
		if err == nil {
			err = s.checkEverywhere(ctx, signedStudy{hash: published.Bundle})
		}
		if err != nil {
			return err
		}
		if serial == 0 {
			r.report("tenth_file_memory_mib", spent.memory/mebibyte, "")
		} else {
			r.report("large_file_memory_mib", spent.memory/mebibyte, "about that of a tenth")
			r.report("large_file_mb_per_second", float64(size)/1e6/spent.seconds, "")
		}
	}
	return nil
}

// write saves a study in dir, with a file of random bytes.
func (s *studies) write(dir string, serial int, size int64) (err error) {
	for _, p := range s.parts(serial) {
		path := filepath.Join(dir, filepath.FromSlash(p.path))
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, append(p.padded(), p.body.text...), 0o644))
	}
	f, createErr := os.Create(filepath.Join(dir, "data", "samples.bin"))
	if err = errors.Join(err, createErr); err != nil {
		return err
	}
	_, err = io.CopyN(f, rand.NewChaCha8([32]byte{byte(serial)}), size)
	return errors.Join(err, f.Close())
}
