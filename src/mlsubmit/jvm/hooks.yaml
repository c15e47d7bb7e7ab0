# Where the runtime calls our classes in java/mlsubmit/sysds. defects.yaml explains the form of a patch.
# Here one may also be {in: Class.method, catch: CODE}, with the exception as $e. Code in `with` may
# name the method's local variables. A group goes in whole or not at all; the probe tries all but eviction and gpu.

line:
  # The statement in hand, for the places of new operators and of the compiler's errors.
  - in: &validate StatementBlock.validate
    call: next
    with: |
      $_ = $proceed();
      if ($_ instanceof Statement) { Places.take($_); Variables.validating($_, ids, currConstVars); }
  - {in: *validate, before: Places.take(null);}
  - {in: *validate, catch: &in_hand "Failures.locate($e, Places.inHand()); throw $e;"}
  - {in: IfStatementBlock.validate, before: &at_head "Variables.validating(Places.head($0), $2, $3);"}
  - {in: WhileStatementBlock.validate, before: *at_head}
  - {in: ForStatementBlock.validate, before: *at_head}
  - {in: IfStatementBlock.validate, catch: &in_head "Failures.locate($e, Places.head($0)); throw $e;"}
  - {in: WhileStatementBlock.validate, catch: *in_head}
  - {in: ForStatementBlock.validate, catch: *in_head}
  - {in: ParForStatementBlock.validate, catch: *in_head}
  - in: &translate DMLTranslator.constructHops(StatementBlock)
    call: getStatement
    with: |
      $_ = $proceed($$);
      if ($0 == sb) { Places.take($_); Variables.translating($_, sb, ids); }
  - {in: *translate, before: Places.take(null);}
  - {in: *translate, after: Places.take(null);}
  - {in: *translate, catch: *in_hand}
  - {in: DMLTranslator.constructHopsForConditionalPredicate, before: Places.take(Places.head($1));}
  - {in: DMLTranslator.constructHopsForIterablePredicate, before: Places.take(Places.head($1));}
  - {in: "Hop.Hop(String, DataType, ValueType)", after: Places.settle($0);}
  - {in: Hop.setParseInfo, after: Places.settle($0);}
  - {in: Dag.setupNodeOutputs, before: Places.take($1);}
  - {in: Dag.generateControlProgramJobs, catch: *in_hand}

  # Inlining, one statement at a time.
  - in: &inline StatementBlock.rewriteFunctionCallStatements
    call: rewriteStatement
    with: $_ = $proceed($$); Places.copied($0, $_);
  - in: *inline
    after: if ($2.size() == 1) Places.inlined((Statement) $2.get(0), $_);
  - in: *inline
    catch: if ($2.size() == 1) Failures.addFrame($e, $2.get(0)); throw $e;
  - in: *inline
    before: |
      java.util.ArrayList all = new java.util.ArrayList();
      for (int i = 0; $2.size() > 1 && i < $2.size(); i++)
        all.addAll(rewriteFunctionCallStatements($1, new java.util.ArrayList($2.subList(i, i + 1))));
      if ($2.size() != 1) return all;
      Places.take($2.get(0));
  - in: IPAPassInlineFunctions.rewriteProgram
    call: deepCopyHopsDag
    with: $_ = $proceed($$); Places.inlined((Hop) op, $_); Variables.inlining(op, fsb);

  # Rewrites and copies.
  - {in: "HopRewriteUtils.copyLineNumbers(Hop, Hop)", after: Places.borrowed($2);}
  - {in: "HopRewriteUtils.replaceChildReference(Hop, Hop, Hop, int, boolean)", after: "Places.replaced($2, $3);"}
  - {in: "Hop.clone(Hop, boolean)", after: setFilename($1.getFilename());}
  - {in: ProgramConverter.cloneInstruction, after: $_.setLocation($1);}
  - in: ProgramConverter.serializeInstructions
    call: checkAndReplaceLiterals
    with: $_ = $proceed($$) + Places.encoded(linst);
  - in: ProgramConverter.parseInstructions
    call: parseSingleInstruction
    with: |
      int at = $1.lastIndexOf("@");
      $_ = $proceed($1.substring(0, at));
      Places.decode($1.substring(at), $_);

  # Failures at run time.
  - {in: ProgramBlock.executeSingleInstruction, catch: "Failures.addFrame($e, $0._sb, $1, $2); throw $e;"}
  - {in: ProgramBlock.executeInstructions, catch: "Failures.addResults($e, $1); throw $e;"}
  - in: LocalParWorker.run
    call: executeTask
    with: try { $proceed($$); } catch (java.lang.RuntimeException e) { Failures.keep(e); throw e; }
  - {in: ParForProgramBlock.consolidateAndCheckResults, catch: throw Failures.ofParfor($e);}

  # Time by line.
  - {in: ProgramBlock.executeInstructions, before: if (DMLScript.STATISTICS && LineTimes.isOn()) LineTimes.enterBlock();}
  - in: ProgramBlock.executePredicate
    before: if (DMLScript.STATISTICS && LineTimes.isOn() && !($0 instanceof ForProgramBlock)) LineTimes.enterBlock();
  - {in: ProgramBlock.executeSingleInstruction, before: if (DMLScript.STATISTICS && LineTimes.isOn()) LineTimes.enter($1);}
  - {in: ProgramBlock.executeSingleInstruction, after: &leave if (DMLScript.STATISTICS && LineTimes.isOn()) LineTimes.leave();}
  - {in: ParForProgramBlock.executeLocalParFor, before: "if (DMLScript.STATISTICS && LineTimes.isOn()) LineTimes.enterParfor(_sb, true);"}
  - {in: ParForProgramBlock.executeLocalParFor, after: *leave}
  - {in: ParForProgramBlock.executeRemoteSparkParFor, before: &remote "if (DMLScript.STATISTICS && LineTimes.isOn()) LineTimes.enterParfor(_sb, false);"}
  - {in: ParForProgramBlock.executeRemoteSparkParFor, after: *leave}
  - {in: ParForProgramBlock.executeRemoteSparkParForDP, before: *remote}
  - {in: ParForProgramBlock.executeRemoteSparkParForDP, after: *leave}

seed:
  - {in: DataGenOp.generateRandomSeed, before: return Seeds.next();}
  - {in: LibMatrixDatagen.generateSample, call: nanoTime, with: $_ = Seeds.next();}
  # A constant matrix draws no seed, since the optimiser may add it or leave it out.
  - in: DataGenCPInstruction.generateSeed
    before: &constant if (minValue == maxValue && sparsity == 1.0 && "uniform".equals(pdf)) return 0L;
  - {in: RandSPInstruction.generateRandomSeed, before: *constant}
  - {in: ParForProgramBlock.execute, before: "Seeds.beginLoop($1, _iterPredVar);"}
  - {in: ParForProgramBlock.execute, after: "Seeds.endLoop($1, _iterPredVar);"}
  - {in: ParWorker.executeSetTask, call: setVariable, with: &iteration "$proceed($$); Seeds.beginIteration($0, $1);"}
  - {in: ParWorker.executeRangeTask, call: setVariable, with: *iteration}
  # With one thread to spare, the optimiser makes a plain loop of an inner parfor. One of a single
  # iteration comes here too, but has begun and will end as a parfor.
  - in: ForProgramBlock.execute
    before: if (_sb instanceof ParForStatementBlock && !($0 instanceof ParForProgramBlock)) Seeds.beginLoop($1, _iterPredVar);
  - in: ForProgramBlock.execute
    after: if (_sb instanceof ParForStatementBlock && !($0 instanceof ParForProgramBlock)) Seeds.endLoop($1, _iterPredVar);
  - in: ForProgramBlock.execute
    call: setVariable
    with: $proceed($$); if (this._sb instanceof ParForStatementBlock) Seeds.beginIteration($0, $1);

# When memory is short, the runtime drops a matrix that it has generated, and later generates it again:
# a seq() with whole numbers, a sample() not at all, and a rand() from a seed that it draws for this.
# No short script shows that for sure, so it is not in defects.yaml. Only a rand() with a seed stays so.
eviction:
  - in: DataGenCPInstruction.setCacheBlockOutput
    call: isBelowCachingThreshold
    with: |
      boolean isConstant = this.isMatrixCall() && "uniform".equals(this.pdf);
      $_ = !this.method.name().equals("RAND") || this.seed == -1L && !isConstant || $proceed($$);

blocks:
  - in: MatrixObject.readBlobFromHDFS(String, long[])
    call: readMatrixFromHDFS
    with: |
      $_ = $2 == FileFormat.BINARY ? StagedBlocks.read($1, $3, $4, $5, $6) : null;
      if ($_ == null) $_ = $proceed($$);

trees:
  - in: FunctionProgramBlock.execute
    before: if (Trees.replaces(_functionName)) { Trees.run($1); return; }

placement:
  - {in: Hop.findExecTypeByMemEstimate, before: if (Placement.needsSpark($0)) return ExecType.SPARK;}

# These operations stay on the CPU, since their GPU code gives other answers; docs/reference/gpu-devices.md
# has them. No script shows that without a GPU, so it is not in defects.yaml.
gpu:
  - {in: UnaryOp.isGPUEnabled, after: '$_ = $_ && !getOp().name().matches("ROUND|SIGN|CUMMIN|CUMMAX");'}
  - {in: AggUnaryOp.isGPUEnabled, after: '$_ = $_ && !getOp().name().matches("MIN|MAX");'}
  - in: BinaryOp.isGPUEnabled
    after: |
      $_ = $_ && !getOp().name().matches("MIN|MAX|MODULUS");
      if ($_ && ((Hop) getInput().get(1)).getDataType().isMatrix()) $_ = !getOp().name().matches("POW|LESS|GREATER|.*EQUAL");

# Each of these kernels first offers its work to the native library.
blas:
  - in: LibMatrixMult.matrixMult(MatrixBlock, MatrixBlock, MatrixBlock, boolean, int)
    before: MatrixBlock result = NativeBlas.matrixMult($$); if (result != null) return result;
  - in: LibMatrixMult.matrixMultTransposeSelf(MatrixBlock, MatrixBlock, boolean, boolean)
    before: &self if (NativeBlas.matrixMultTransposeSelf($$) != null) return;
  - in: LibMatrixMult.matrixMultTransposeSelf(MatrixBlock, MatrixBlock, boolean, int)
    before: *self
  - in: LibMatrixDNN.conv2d(MatrixBlock, MatrixBlock, MatrixBlock, DnnParameters)
    before: if (NativeBlas.conv2d($$) != null) return;
  - in: LibMatrixDNN.conv2dBackwardFilter(MatrixBlock, MatrixBlock, MatrixBlock, DnnParameters)
    before: if (NativeBlas.conv2dBackwardFilter($$) != null) return;
  - in: LibMatrixDNN.conv2dBackwardData(MatrixBlock, MatrixBlock, MatrixBlock, DnnParameters)
    before: if (NativeBlas.conv2dBackwardData($$) != null) return;
