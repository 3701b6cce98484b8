// Package bundle owns what can be known of a bundle without a ledger: its path
// rules and digests, the schemas of its files, its claim IDs, and how a folder
// on disk becomes one. It runs none of a bundle's code and checks no signature.
package bundle
