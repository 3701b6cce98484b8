package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/internal/wire"
)

const planFolder = "plan/"

// LoadPlan lists and hashes the files under dir as [LoadFolder] will once they are a
// bundle's plan/, so Files has them under that prefix.
func LoadPlan(dir string) (*Folder, wire.Issues, error) {
	top, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open %s as a folder: %w; give the folder that will be the bundle's plan/", wire.Printable(dir), cause(err))
	}
	defer top.Close()
	if issue := notPlan(dir, top); issue != noIssue {
		return nil, wire.Issues{issue}, nil
	}
	inner := &Folder{Files: Files{}, Sizes: map[string]int64{}}
	f, entries := &Folder{Dir: dir, Files: Files{}}, 0
	var issues wire.Issues
	err = fs.WalkDir(top.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		issue := noIssue
		switch kind := clutterKind(filepath.Base(path)); {
		case err != nil:
			issue = unreadable(path, err)
		case entries > maxEntries || len(f.Files) > MaxFiles:
			issues.Append(tooManyFiles)
			return fs.SkipAll
		case kind != "":
			if len(f.Notices) < maxNotices {
				f.Notices = append(f.Notices, "left out "+wire.Printable(path)+" ("+kind+")")
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
		case !entry.Type().IsRegular():
			issue = fileIssue(path, "this is a link or a special file, which a bundle cannot hold", "replace it with an ordinary file, or remove it")
		default:
			if issue = inner.hash(top, path); issue == noIssue {
				f.Files[planFolder+path] = inner.Files[path]
			}
		}
		if entries++; issue != noIssue {
			issues.Append(issue)
		}
		return nil
	})
	if len(f.Files) == 0 && len(issues) == 0 {
		issues.Append(wire.Issue{Message: "the plan has no files", Remedy: "put the analysis plan in the folder"})
	}
	return f, merge([]wire.Issues{issues, CheckPaths(f.Files.paths())}), err
}

// notPlan catches the study's folder given for its plan's. A registration cannot be
// withdrawn, and no bundle could ever report that one.
func notPlan(dir string, top *os.Root) wire.Issue {
	has := func(name string) bool {
		_, err := top.Lstat(name)
		return err == nil
	}
	if full, _ := filepath.Abs(dir); filepath.Base(full)+"/" == planFolder {
		return noIssue
	}
	if has(planFolder) {
		return fileIssue(planFolder, "the plan is in this folder, one level down", "give the path "+wire.Printable(filepath.Join(dir, planFolder))+" instead")
	}
	if slices.ContainsFunc([]string{manifestFile, claimsFile}, has) {
		return wire.Issue{Message: "this is a whole study", Remedy: "put its analysis plan in a folder named plan inside it, and give that"}
	}
	return noIssue
}
