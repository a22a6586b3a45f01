from towpath.cli import main

main(prog_name="towpath")
