import NotInstalled
theorem fine : True := trivial
