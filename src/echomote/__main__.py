from echomote.cli import main

raise SystemExit(main())
