from mlsubmit.cli.main import main

main()
