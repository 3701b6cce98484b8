package blockstore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/multiformats/go-multihash"
)

// blockSize is the size of the largest block, and of every leaf but the last.
const blockSize = 1 << 20

// A blockID is a CID of the two kinds that this package uses.
type blockID struct {
	hash hash
	root bool // dag-pb rather than raw
}

func (b blockID) cid() cid.Cid {
	mh := append([]byte{multihash.SHA2_256, sha256.Size}, b.hash[:]...)
	if b.root {
		return cid.NewCidV1(cid.DagProtobuf, mh)
	}
	return cid.NewCidV1(cid.Raw, mh)
}

func parseCID(c cid.Cid) (b blockID, ok bool) {
	mh, err := multihash.Decode(c.Hash())
	if err != nil || mh.Code != multihash.SHA2_256 || len(mh.Digest) != sha256.Size {
		return blockID{}, false
	}
	return blockID{hash(mh.Digest), c.Type() == cid.DagProtobuf}, c.Type() == cid.Raw || c.Type() == cid.DagProtobuf
}

// A dag is the UnixFS form of a file over blockSize: one root that links
// straight to raw leaves. The largest file's root takes 250 KiB, so no file
// needs more levels, and a peer has no depth or shape to lie about.
type dag struct {
	size   int64
	leaves []hash
}

func leafCount(fileSize int64) int { return int((fileSize + blockSize - 1) / blockSize) }

func leafSize(fileSize int64, i int) int { return int(min(blockSize, fileSize-int64(i)*blockSize)) }

// chunk reads the file h and returns its DAG.
func chunk(h hash, r io.Reader, size int64) (dag, error) {
	d := dag{size: size}
	whole := sha256.New()
	buf := make([]byte, blockSize)
	for i := range leafCount(size) {
		leaf := buf[:leafSize(size, i)]
		if _, err := io.ReadFull(r, leaf); err != nil {
			return dag{}, fmt.Errorf("reading %s: %w", h, err)
		}
		whole.Write(leaf)
		d.leaves = append(d.leaves, sha256.Sum256(leaf))
	}
	if hash(whole.Sum(nil)) != h {
		return dag{}, fmt.Errorf("%w: %s is damaged on disk", ErrMismatch, h)
	}
	return d, nil
}

// encode returns the root block.
func (d dag) encode() ([]byte, error) {
	info := unixfs.NewFSNode(unixfs.TFile)
	node := new(merkledag.ProtoNode)
	for i, leaf := range d.leaves {
		size := uint64(leafSize(d.size, i))
		info.AddBlockSize(size)
		if err := node.AddRawLink("", &ipld.Link{Size: size, Cid: blockID{hash: leaf}.cid()}); err != nil {
			return nil, err
		}
	}
	data, err := info.GetBytes()
	if err != nil {
		return nil, err
	}
	node.SetData(data)
	return node.EncodeProtobuf(false)
}

var errBadRoot = errors.New("not the root of a file of the stated size")

// decodeDAG accepts only the very bytes that encode would write.
func decodeDAG(root []byte, size int64) (dag, error) {
	if len(root) > blockSize {
		return dag{}, errBadRoot
	}
	node, err := merkledag.DecodeProtobuf(root)
	if err != nil || len(node.Links()) != leafCount(size) {
		return dag{}, errBadRoot
	}
	d := dag{size: size}
	for _, link := range node.Links() {
		leaf, ok := parseCID(link.Cid)
		if !ok {
			return dag{}, errBadRoot
		}
		d.leaves = append(d.leaves, leaf.hash)
	}
	if canonical, err := d.encode(); err != nil || !bytes.Equal(canonical, root) {
		return dag{}, errBadRoot
	}
	return d, nil
}
