from sqlmln.cli import main

main()
