package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wire"
)

// dataFormat rises when an older sjnode could misread the directory. The record has a format of
// its own, and is made again when that changes.
const (
	dataFormat    = 1
	formatFile    = "format"
	maxFormatFile = 64
)

// checkFormat comes before anything else is read. A directory with no such file is of format 1.
func checkFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	if _, err := os.Stat(path); err != nil {
		return nil // if the directory itself is at fault, reading the settings says how
	}
	text, err := conf.ReadText(path, maxFormatFile)
	if err != nil {
		return err
	}
	switch format, err := strconv.ParseUint(wire.Trim(string(text)), 10, 31); {
	case err != nil || format == 0:
		return fmt.Errorf("%s holds %s, and not the number of the directory's format; if no newer sjnode has run there, write %d", path, wire.Quote(string(text)), dataFormat)
	case format > dataFormat:
		return fmt.Errorf("%s is of format %d, and this sjnode reads up to format %d; run the newer sjnode that wrote it, and never an older copy of the directory", dir, format, dataFormat)
	}
	return nil
}

func writeFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return durable.Replace(path, fmt.Appendln(nil, dataFormat), 0o644)
}
