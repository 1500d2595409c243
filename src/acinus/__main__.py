from acinus.cli import main

raise SystemExit(main())
