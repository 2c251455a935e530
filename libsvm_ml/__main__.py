from .cli import program_main

raise SystemExit(program_main())
