from grpotop.cli import main

raise SystemExit(main())
