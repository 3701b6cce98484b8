package tlog

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
)

// Most of an entry is keys, signatures and digests in lowercase hex, so a stored one has those
// as bytes, which about halves it. It is a series of pairs, each a length and that many bytes:
// some that stand as they are, and then some that stand for their hex.

// minRun is the fewest digits that are worth a pair.
const minRun = 32

// nibbles has each digit's value, and a higher bit for any other byte.
var nibbles = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(bytes.IndexByte([]byte("0123456789abcdef"), byte(c)))
	}
	return table
}()

func squeeze(data []byte) []byte {
	out, plain := make([]byte, 0, len(data)/2+256), 0
	for i := 0; i < len(data); i++ {
		start := i
		for i < len(data) && nibbles[data[i]] < 16 {
			i++
		}
		if i-start < minRun {
			continue
		}
		run := data[start : i-(i-start)%2]
		out = append(binary.AppendUvarint(out, uint64(start-plain)), data[plain:start]...)
		out, _ = hex.AppendDecode(binary.AppendUvarint(out, uint64(len(run)/2)), run)
		plain = start + len(run)
	}
	return append(append(binary.AppendUvarint(out, uint64(len(data)-plain)), data[plain:]...), 0)
}

func unsqueeze(row []byte) ([]byte, error) {
	data := make([]byte, 0, 2*len(row))
	for isHex := false; len(row) > 0 || isHex; isHex = !isHex {
		n, size := binary.Uvarint(row)
		if size <= 0 || n > uint64(len(row)-size) {
			return nil, errors.New("its row is malformed")
		}
		if part := row[size : size+int(n)]; isHex {
			data = hex.AppendEncode(data, part)
		} else {
			data = append(data, part...)
		}
		row = row[size+int(n):]
	}
	return data, nil
}
