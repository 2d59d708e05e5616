from toushi.cli.main import main

raise SystemExit(main())
