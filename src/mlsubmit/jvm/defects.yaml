# The known defects of the runtime, and what corrects each. docs/runtime.md is made from this file.
#
#   script    shows the defect; with `spark: true` under -exec spark, and with `spark: shuffle` also as
#             if nothing were small enough to broadcast
#   right     the numbers that it should print; or `error`, a part of the message that it should end with
#   since     the first release that it is for: older ones lack a function, or stay with their error
#   patches   change the runtime's classes. One that does not fit a release is left out there.
#
# A patch is one of these. Code is Java for Javassist, which calls the arguments $1, $2 and so on,
# and the result $_. The runtime's classes and those of java/mlsubmit/corrections need no package.
#
#   {skip: [REWRITE, ...], when: CONDITION}    leaves out algebraic rewrites; the operator is $hop
#   {in: Class.method, before: CODE}           or `after`; the method may have its parameter types
#   {in: Class.method, call: NAME, with: CODE} replaces its calls of NAME, or its `new NAME`

Reading, loops and the parser:

  two-reads:
    problem: Two files that are read into one variable both give the second file's data.
    remedy: Each `read` gets a label of its own.
    script: |
      A = seq(1, 5)
      B = A * 10
      write(A, "a", format="binary")
      write(B, "b", format="binary")
      while (FALSE) {}
      X = read("a", rows=5, cols=1, format="binary", rows_in_block=1000, cols_in_block=1000)
      first = mean(X)
      X = read("b", rows=5, cols=1, format="binary", rows_in_block=1000, cols_in_block=1000)
      print(first + " " + mean(X))
    right: 3 30
    patches:
      - in: DataOp.constructLops
        call: setDimensions
        with: |
          $proceed($$);
          if (isRead()) $0.setLabel($0.getLabel() + "_" + getBeginLine() + "_" + getBeginColumn());

  read-into-used-variable:
    problem: If a variable is used, and then a file is read into it, it keeps its old value.
    remedy: The optimiser no longer takes a read from a file for the variable of that name.
    script: |
      v = seq(1, 3)
      write(v, "used", format="csv")
      X = v * 10
      while (FALSE) {}
      before = sum(X)
      X = read("used", rows=3, cols=1, format="csv")
      print(before + " " + sum(X))
    right: 60 6
    patches:
      - in: RewriteCommonSubexpressionElimination.rule_CommonSubexpressionElimination_MergeLeafs
        call: isRead
        with: $_ = $proceed($$) && !$0.isPersistentReadWrite();

  total-before-read:
    problem: After a file is read into a variable, its `sum` or one of its cells may be that of the small matrix that the variable held before.
    remedy: Recompilation no longer looks a read from a file up among the variables.
    script: |
      v = seq(1, 3)
      write(v, "total", format="csv")
      X = v * 10
      Y = table(v, v)
      while (FALSE) {}
      B = X
      X = read("total", rows=3, cols=1, format="csv")
      print(toString(B) + " " + sum(X) + " " + sum(Y %*% Y))
    right: 10 20 30 6 3
    patches:
      - &unnamed_read
        in: LiteralReplacement.replaceLiteralFullUnaryAggregate
        call: getName
        with: if ($0 instanceof DataOp && ((DataOp) $0).isPersistentReadWrite()) $_ = ""; else $_ = $proceed($$);
      - {<<: *unnamed_read, in: LiteralReplacement.replaceLiteralFullUnaryAggregateRightIndexing}
      - {<<: *unnamed_read, in: LiteralReplacement.replaceLiteralValueTypeCastRightIndexing}
      - {<<: *unnamed_read, in: LiteralReplacement.replaceLiteralDataTypeCastMatrixRead}
      - {<<: *unnamed_read, in: LiteralReplacement.replaceLiteralValueTypeCastScalarRead}

  dropped-characters:
    problem: A character that is not DML is left out, and the rest runs, so `10 % -y` is `10 - y`.
    remedy: It is a syntax error, with its line and column. One builtin has such a slip, and keeps it.
    script: |
      y = 5
      print(10 % -y)
    error: token recognition error
    patches:
      - &lexer
        in: DMLParserWrapper.doParse
        call: addErrorListener
        with: |
          $proceed($$);
          ((Lexer) $0.getTokenStream().getTokenSource()).addErrorListener($1);
      - <<: *lexer
        in: PyDMLParserWrapper.doParse
      - in: CustomErrorListener.syntaxError
        before: |
          if ($2 == null) {
            if (String.valueOf(getCurrentFileName()).endsWith("builtin/sliceLineExtract.dml")) return;
            $2 = "no token";
            $5 = $5 + " (column " + ($4 + 1) + ")";
          }

  swapped-variables:
    problem: "After `T = A; A = B; B = T` in a loop or a branch, both hold `B`."
    remedy: A variable whose old value is still wanted is assigned last.
    script: |
      A = seq(1, 2)
      B = seq(5, 7)
      for (i in 1:1) {
        T = A
        A = B
        B = T
      }
      print(sum(A) + " " + sum(B))
    right: 18 3
    patches:
      - {in: Dag.getJobs, before: Assignments.defer(nodes);}
      - {in: Dag.getJobs, after: "Assignments.complete(nodes, $_);"}

  evaluated-call:
    problem: A function that is also called through `eval` is compiled for the sizes of its other call.
    remedy: "`eval` stays `eval`."
    since: "3.2"
    script: |
      f = function(Matrix[Double] X) return (Matrix[Double] Y) {
        while (FALSE) {}
        Y = as.matrix(ncol(X))
      }
      A = f(matrix(1, rows=2, cols=2))
      X = matrix(1, rows=3, cols=3)
      while (FALSE) {}
      B = eval("f", X)
      print(sum(A) + " " + sum(B))
    right: 2 3
    patches:
      - {in: IPAPassReplaceEvalFunctionCalls.isApplicable, before: return false;}

  unlike-parameters:
    problem: Calls such as `qexp` and `qchisq` fail to compile side by side, since their parameters differ in name.
    remedy: They are told apart.
    script: |
      print(qexp(target=0.5, rate=1) + " " + qchisq(target=0.5, df=2))
    right: 0.6931 1.3863
    patches:
      - in: ParameterizedBuiltinOp.compare
        before: |
          if ($1 instanceof ParameterizedBuiltinOp && _paramIndexMap != null
              && !_paramIndexMap.keySet().equals(((ParameterizedBuiltinOp) $1)._paramIndexMap.keySet())) return false;

  unlike-reads:
    problem: Two reads of one path fail to compile if only one of them has some argument.
    remedy: They count as different reads.
    script: |
      v = seq(1, 3)
      write(v, "v", format="csv")
      while (FALSE) {}
      A = read("v", rows=3, cols=1, format="csv", nnz=3)
      B = read("v", rows=3, cols=1, format="csv")
      print(sum(A + B))
    right: 12
    patches:
      - in: DataOp.compare
        before: |
          if ($1 instanceof DataOp && _paramIndexMap != null && ((DataOp) $1)._paramIndexMap != null
              && !_paramIndexMap.keySet().equals(((DataOp) $1)._paramIndexMap.keySet())) return false;

  dropped-check:
    problem: A call whose result is not used is left out, even if the function would `stop` or fail an `assert`.
    remedy: Both count as effects of the function.
    script: |
      check = function(Double x) return (Double y) {
        if (x < 0) stop("x is negative")
        y = x
      }
      unused = check(sum(seq(-3, -1)))
    error: x is negative
    patches:
      - in: FunctionCallGraph.rHasSideEffects
        call: isUnary
        with: $_ = $proceed($$) || Hops.is($1, "STOP") || Hops.is($1, "ASSERT");

  stale-table:
    problem: In a function with a loop, `table` keeps the size that it had in the first call.
    remedy: The size is worked out anew.
    script: |
      rows = function(Matrix[Double] v) return (Double n) {
        for (i in 1:2) {
          n = nrow(table(v, v, nrow(v), 1) * i)
        }
      }
      for (size in 2:3) {
        n = rows(seq(1, size))
        print(n)
      }
    right: 2 3
    patches:
      - in: TernaryOp.refreshSizeInformation
        before: if (getOp().name().equals("CTABLE")) { setDim1(-1L); setDim2(-1L); }

  size-of-expression:
    problem: "`n = nrow(X[1:2, ])` is the size of all of `X`, and `n = nrow(X + 1)` fails."
    remedy: Only a plain variable's size is taken for a constant.
    script: |
      X = matrix(1, rows=5, cols=2)
      n = nrow(X[1:2, ])
      m = nrow(X + 1)
      print(n + " " + m)
    right: 2 5
    patches:
      - in: StatementBlock.validateAssignmentStatement
        call: getOpCode
        with: |
          $_ = $proceed($$);
          Object call = $0;
          if (call instanceof BuiltinFunctionExpression && String.valueOf($_).matches("NROW|NCOL")
              && !((BuiltinFunctionExpression) call).getFirstExpr().getClass().getSimpleName().equals("DataIdentifier")) $_ = null;

  constant-in-loop:
    problem: After a loop that never ran, a variable has the constant that the loop would have given it. In a loop that changes `X`, `k = ncol(X)` keeps its first value.
    remedy: What a loop assigns is no constant after it, and a size is no constant inside it.
    script: |
      X = matrix(0, rows=1, cols=1)
      for (i in 1:3) {
        k = ncol(X)
        X = cbind(X, X)
        if (sum(X) == 0) { print(" " + k) }
      }
      found = 0
      while (sum(X) > 0) { found = 1 }
      print(k + " " + found)
    right: 1 2 4 4 0
    patches:
      - {in: ForStatementBlock.validate, after: &assigned "getConstOut().keySet().removeAll(variablesUpdated().getVariableNames());"}
      - {in: WhileStatementBlock.validate, after: *assigned}
      - in: StatementBlock.validateAssignmentStatement
        after: |
          AssignmentStatement assignment = (AssignmentStatement) $1;
          if ($5 && assignment.getSource() instanceof BuiltinFunctionExpression && assignment.getTarget() != null) $4.remove(assignment.getTarget().getName());
      - &before_analysis {in: InterProceduralAnalysis.propagateStatisticsAcrossBlock, before: Loops.beforeAnalysis($1);}
      - &after_analysis {in: InterProceduralAnalysis.propagateStatisticsAcrossBlock, after: "Loops.afterAnalysis($1, $2);"}

  size-in-loop:
    problem: A matrix keeps its old size if a loop changes that only in its third turn, and gets the new one from a loop that never ran.
    remedy: The compiler follows a loop until no size changes, and allows for no turn at all.
    script: |
      A = matrix(1, rows=1, cols=1)
      B = A * 2
      C = A * 3
      for (i in 1:3) {
        A = B
        B = C
        C = cbind(C, C)
      }
      D = matrix(1, rows=5, cols=5)
      while (sum(C) < 0) { D = matrix(0, rows=2, cols=2) }
      print(ncol(A) + " " + ncol(D) + " " + sum(D))
    right: 2 5 25
    patches:
      - in: ForStatementBlock.validate
        before: &until_settled |
          if (!(((Object) $0) instanceof ParForStatementBlock) && Loops.isNewTo($0)) {
            java.util.Map sizes = null;
            do {
              sizes = Loops.sizesBefore($0, $2);
              $2 = validate($$);
            } while (Loops.forgetChanged(sizes, $2));
            return $2;
          }
      - {in: WhileStatementBlock.validate, before: *until_settled}
      - in: Recompiler.reconcileUpdatedCallVarsLoops(LocalVariableMap, LocalVariableMap, StatementBlock)
        after: Loops.assume($3, $2);
      - in: InterProceduralAnalysis.propagateStatisticsAcrossBlock
        after: if (Loops.needsAnotherPass($1, $2)) propagateStatisticsAcrossBlock($$);
      - in: Recompiler.rRecompileProgramBlock
        after: if (Loops.needsAnotherPass($1.getStatementBlock(), $2)) rRecompileProgramBlock($$);

  constant-target:
    problem: After `x += 2` the parser takes `x` for 2, and after `Y[1, 1] = nrow(X)` it takes `Y` for a scalar.
    remedy: Only a plain assignment makes a constant.
    script: |
      x = sum(seq(1, 2))
      while (FALSE) {}
      x += 2
      print(x * 2)
    right: 10
    patches:
      - in: StatementBlock.validateAssignmentStatement
        after: |
          AssignmentStatement assignment = (AssignmentStatement) $1;
          if (assignment.isAccumulator() || assignment.getTarget() instanceof IndexedIdentifier) $4.remove(assignment.getTarget().getName());

  constant-among-results:
    problem: Before 3.3, after `b = 0` and `[a, b] = f()`, an expression such as `b + 1` still takes `b` for 0.
    remedy: The parser forgets the constants that a call replaces.
    script: |
      f = function(Double x) return (Double a, Double b) {
        while (FALSE) {}
        a = x + 1
        b = x + 2
      }
      b = 0.0
      [a, b] = f(5)
      print(b + 1)
    right: 8
    patches:
      - in: StatementBlock.validateMultiAssignmentStatement
        after: |
          java.util.List targets = ((MultiAssignmentStatement) $1).getTargetList();
          for (int i = 0; i < targets.size(); i++) $4.remove(((DataIdentifier) targets.get(i)).getName());

  new-accumulator:
    problem: "`x += 2` fails if `x` was first assigned just before, and `X[1, ] += X` of one row adds nothing."
    remedy: Both add.
    since: "3.2"
    script: |
      x = 1
      x += 2
      X = t(seq(1, 2))
      X[1, ] += X
      print(x + " " + toString(X))
    right: 3 2 4
    patches:
      - in: DMLTranslator.constructHops(StatementBlock)
        call: getAccumulatorData
        with: |
          $_ = $1.containsVariable($2) || ids.get($2) == null ? $proceed($$) : target;
      - in: DMLTranslator.constructHops(StatementBlock)
        call: replaceChildReference
        with: if ($1 instanceof LeftIndexingOp) HopRewriteUtils.replaceChildReference($1, $2, $3, 1); else $proceed($$);

  inlined-accumulator:
    problem: In a function that is short enough to be inlined, `x += 2` is `x = 2`.
    remedy: It adds.
    script: |
      f = function(Matrix[Double] X) return (Matrix[Double] Y) {
        X += X * 10
        Y = X
      }
      Y = f(seq(1, 2))
      print(sum(Y))
    right: 33
    patches:
      - in: AssignmentStatement.rewriteStatement
        after: |
          if (isAccumulator()) {
            BinaryExpression sum = new BinaryExpression(Expression.getBinaryOp("+"), $0);
            sum.setLeft(getTarget().rewriteExpression($1));
            sum.setRight(((AssignmentStatement) $_).getSource());
            $_ = new AssignmentStatement(((AssignmentStatement) $_).getTarget(), sum, $0);
          }

  result-passed-through:
    problem: If a short function returns a parameter as it came, the variable for that result keeps its old value.
    remedy: The optimiser inlines a function only if it assigns all its results, and nothing else.
    script: |
      g = function(Matrix[Double] X, Matrix[Double] Y, Double x) return (Matrix[Double] X, Matrix[Double] Y) {
        X = X * 2
        if (x > 3) { Y = Y * 2 }
      }
      B = seq(7, 9)
      for (i in 1:2) {
        [A, B] = g(seq(1, 2), seq(1, 3), 1)
      }
      print(sum(A) + " " + sum(B))
    right: 6 6
    patches:
      - in: IPAPassInlineFunctions.rewriteProgram
        call: getBody
        with: if (Assignments.areTheResults($0)) $_ = $proceed($$); else $_ = new java.util.ArrayList();

  indexed-accumulator:
    problem: In SystemML, `X[1, ] += v` assigns `v`.
    remedy: It adds.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      while (FALSE) {}
      X[1, ] += X[2, ]
      print(toString(X))
    right: 4 6 3 4
    patches:
      - in: DMLTranslator.constructHops(StatementBlock)
        call: processLeftIndexedExpression
        with: |
          Hop before = current instanceof AssignmentStatement && ((AssignmentStatement) current).isAccumulator() ? processIndexingExpression($2, null, $3) : null;
          $_ = $proceed($$);
          if (before != null) HopRewriteUtils.replaceChildReference($_, Hops.input($_, 1), HopRewriteUtils.createBinary(before, Hops.input($_, 1), OpOp2.PLUS), 1);

  vectorised-loop:
    problem: A loop over cells is replaced by one operation on a range, also where that means something else.
    remedy: Loops stay loops.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      s = 0
      for (i in seq(1, 2, 1)) {
        s = s + as.scalar(X[i, i])
      }
      print(s)
    right: 5
    patches:
      - in: RewriteForLoopVectorization.rewriteStatementBlock
        before: return java.util.Collections.singletonList($1);

  first-pass:
    problem: In a loop, `seq(1, k)` keeps the length of the first turn, and `matrix(0, rows=k, cols=1)` may get that of the second.
    remedy: Each pass of the compiler through a loop starts afresh.
    script: |
      X = matrix(1, rows=1, cols=1)
      p = 1
      for (i in 1:2) {
        print(nrow(seq(1, nrow(X))) + " " + sum(seq(1, nrow(X))))
        if (sum(X) > 0) { print(sum(matrix(1, rows=p, cols=1))) }
        X = rbind(X, X)
        p = 3
      }
    right: 1 1 1 2 3 3
    patches:
      - in: Recompiler.reconcileUpdatedCallVarsLoops(LocalVariableMap, LocalVariableMap, StatementBlock)
        after: removeUpdatedScalars($2, $3);
      - *before_analysis
      - in: Recompiler.rRecompileProgramBlock
        before: Loops.beforeRecompiling($1.getStatementBlock(), $2);
      - *after_analysis

  later-argument:
    problem: In a loop, a function is compiled for the value that its argument gets after the call.
    remedy: Only a literal argument counts as a constant.
    script: |
      f = function(Double n) return (Matrix[Double] F) {
        while (FALSE) {}
        F = seq(1, n)
      }
      p = 1
      F = matrix(0, rows=1, cols=1)
      while (sum(F) == 0) {
        F = f(p)
        p = 2
      }
      print(nrow(F))
    right: 1
    patches:
      - in: InterProceduralAnalysis.populateLocalVariableMapForFunctionCall
        call: get
        with: $_ = $proceed($$); if (((Object) $0) instanceof LocalVariableMap) $_ = null;

  size-after-call:
    problem: In a loop or a function, `B` keeps its old size after `B = f(B)`, so that `B[1, ]` may be all of `B`.
    remedy: What a call assigns has an unknown size.
    script: |
      f = function(Matrix[Double] X) return (Matrix[Double] F) {
        F = X
        while (nrow(F) < 2) F = rbind(F, F)
      }
      B = t(seq(1, 3))
      A = B
      for (i in 1:1) {
        B = f(B)
        A = B[1, ]
      }
      print(sum(A))
      width = function(Matrix[Double] B) return (Double n) {
        for (i in 1:2) B = B + 1
        B = f(B)
        n = ncol(t(B))
      }
      Z = removeEmpty(target=seq(0, 1), margin="rows")
      print(width(Z))
    right: 6 2
    patches:
      - in: Recompiler.rRecompileProgramBlock
        after: |
          java.util.List assigned = Loops.assignedByCalls($1.getStatementBlock());
          for (int i = 0; i < assigned.size(); i++) {
            String name = (String) assigned.get(i);
            if ($2.get(name) instanceof MatrixObject) $2.put(name, createOutputMatrix(-1L, -1L, -1L));
            else $2.remove(name);
          }

  update-in-place:
    problem: A loop updates a matrix in place although it also assigns another to it, so `B = C` and then `B[1, 1] = 9` change `C`.
    remedy: A matrix that the loop assigns whole is not updated in place.
    script: |
      B = seq(1, 2)
      C = B * 2
      for (i in 1:3) {
        B[1, 1] = 9
        for (j in 1:2) { B = C }
      }
      print(toString(B) + toString(C))
    right: 2 4 2 4
    patches:
      - in: RewriteMarkLoopVariablesUpdateInPlace.isApplicableForUpdateInPlace(ArrayList, String)
        before: |
          for (int i = 0; i < $1.size(); i++) {
            Hop root = (Hop) $1.get(i);
            boolean isResult = root instanceof FunctionOp && java.util.Arrays.asList(((FunctionOp) root).getOutputVariableNames()).contains($2);
            if (isResult || $2.equals(root.getName()) && !probeLixRoot(root, $2)) return false;
          }

  shared-update-in-place:
    problem: A loop updates a matrix in place although it gives it a second name or passes it to a function, so `B = C` and then `C[1, 1] = 9` may change `B`.
    remedy: Such a matrix is not updated in place.
    script: |
      f = function(Matrix[Double] X, Matrix[Double] Y, Double x) return (Matrix[Double] F) {
        X[1, 1] = x
        for (j in 1:2) { F = X + Y }
      }
      A = seq(1, 2)
      C = seq(1, 2)
      for (i in 1:2) {
        A = f(C, A, 9)
        if (sum(A) > 0) { C[2, 1] = 5 }
      }
      print(toString(C))
    right: 1 5
    patches:
      - in: RewriteMarkLoopVariablesUpdateInPlace.rIsApplicableForUpdateInPlace
        before: &shared if (Sharing.isShared($1, $2)) return false;

  shared-cells:
    problem: After `B = t(v)`, `B = replace(target=v, ...)` and their like in a loop, `v[1, 1] = 9` may change `B`. A function that `eval` calls may change its argument.
    remedy: Such a matrix is not updated in place.
    script: |
      v = seq(1, 4)
      for (i in 1:2) {
        B = t(v)
        if (sum(B) < 0) { print(0) }
        v[4, 1] = 10 * i
        if (sum(v) > 0) { print(sum(B)) }
      }
      print(sum(v))
    right: 10 16 26
    patches:
      - {in: RewriteMarkLoopVariablesUpdateInPlace.rIsApplicableForUpdateInPlace, before: *shared}
      - in: HopRewriteUtils.isUnnecessaryRightIndexing
        before: if (Sharing.isVariable(Hops.input($1, 0))) return false;
      - in: MatrixIndexingCPInstruction.processInstruction
        call: slice
        with: $_ = $0.slice($1, $2, $3, $4, mo.getUpdateType().isInPlace(), new MatrixBlock());

  parfor-in-place:
    problem: After `R = M` and a `parfor` that fills `R`, any `T = M` and `T[1, 1] = 9` change `M`.
    remedy: Updates in place end with the `parfor`, and do not begin if it reads `M`.
    script: |
      M = seq(1, 3)
      R = M
      parfor (i in 1:2) { R[i, 1] = 0 }
      T = M
      for (i in 1:2) { T[i, 1] = 9 }
      print(sum(M) + " " + sum(R))
    right: 6 3
    patches:
      - in: ParForProgramBlock.consolidateAndCheckResults
        before: Sharing.endUpdates($1.getVariables(), _resultVars);
      - in: OptimizerRuleBased.rewriteSetInPlaceResultIndexing
        call: setUpdateType
        with: if (!Sharing.hasOtherReader($0, vars, pfpb.getStatementBlock(), retVars)) $proceed($$);

  dropped-loop:
    problem: A loop that has nothing left to do is dropped, and its variable with it.
    remedy: The loop stays.
    script: |
      for (i in 1:3) {}
      print(i)
    right: 3
    patches:
      - in: RewriteRemoveEmptyForLoops.rewriteStatementBlock
        before: return java.util.Collections.singletonList($1);

  parfor-clears-result:
    problem: A `parfor` that writes some rows or columns of a matrix sets the others to zero.
    remedy: The matrix is no longer cleared first.
    script: |
      X = matrix(7, rows=4, cols=2)
      parfor (i in 1:2) {
        X[i, ] = matrix(i, rows=1, cols=2)
      }
      print(sum(X))
    right: 34
    patches:
      - {in: OptimizerRuleBased.rewriteRemoveUnnecessaryCompareMatrix, before: return;}

  seq-end:
    problem: "`seq` leaves out its end where rounding carries the last step past it."
    remedy: A step that comes within 1e-10 of a whole number counts, as in R.
    script: print(nrow(seq(0, 0.3, 0.1)))
    right: 4
    patches:
      - in: UtilFunctions.getSeqLength(double, double, double, boolean)
        after: if ($_ > 0L && ($2 - $1) / $3 + 1e-10 >= (double) $_) $_ = $_ + 1L;

  size-of-quantiles:
    problem: The compiler gives `quantile` of several probabilities the size of the data.
    remedy: It has the size of the probabilities.
    script: |
      q = quantile(matrix("5", rows=1, cols=1), seq(1, 3) / 4)
      print(toString(t(q) %*% seq(1, 3)))
    right: 30
    patches:
      - in: BinaryOp.refreshSizeInformation
        after: |
          if (Hops.is($0, "QUANTILE") && Hops.isMatrix($0)) {
            setDim1(Hops.input($0, 1).getDim1());
            setDim2(1L);
          }

  size-of-unique:
    problem: Before 3.4, the compiler gives `unique(X)` the size of `X`.
    remedy: Its size is unknown.
    since: "3.2"
    script: print(nrow(unique(matrix("1 1 2", rows=3, cols=1))))
    right: 2
    patches:
      - {in: ParameterizedBuiltinFunctionExpression.validateUnique, after: "$1.setDimensions(-1L, -1L);"}
      - in: AggUnaryOp.refreshSizeInformation
        after: if (getOp().name().equals("UNIQUE")) { setDim1(-1L); setDim2(-1L); }

  size-of-minimum:
    problem: The compiler takes `min(1, X, 2)` to have no rows if it does not know the size of `X`.
    remedy: Its size is unknown too.
    script: |
      X = seq(1, 3)
      if (sum(X) < 0) { X = t(X) }
      M = min(1, X, 2)
      for (i in 1:nrow(M)) { print(i) }
    right: 1 2 3
    patches:
      - in: HopRewriteUtils.getMaxInputDim(Hop, boolean)
        after: if ($_ == 0L && Hops.hasUnknownInput($1)) $_ = -1L;

  size-of-choice:
    problem: The parser takes `ifelse(X, 1, 2)` to have no rows if it does not know the size of `X`.
    remedy: Its size is unknown too.
    script: |
      X = seq(1, 3)
      if (sum(X) < 0) { X = t(X) }
      M = ifelse(X, 1, 2)
      k = nrow(M)
      print(k + 0)
    right: 3
    patches:
      - in: BuiltinFunctionExpression.setTernaryOutputProperties
        after: &unknown_size if ($1.getDataType().isMatrix() && $1.getDim1() * $1.getDim2() == 0L) $1.setDimensions(-1L, -1L);
      - {in: BuiltinFunctionExpression.setNaryOutputProperties, after: *unknown_size}

  groups-of-unknown-size:
    problem: "`aggregate` with `ngroups` fails to compile if the size of its target is not known."
    remedy: The size is worked out when it runs.
    script: |
      X = removeEmpty(target=matrix("1 2 3 4", rows=2, cols=2), margin="cols")
      print(toString(aggregate(target=X, groups=seq(1, 2), fn="sum", ngroups=2)))
    right: 1 2 3 4
    patches:
      - {in: ParameterizedBuiltinOp.constructLopsGroupedAggregate, call: dimsKnown, with: $_ = true;}
      - in: ParameterizedBuiltinFunctionExpression.validateGroupedAgg
        after: if (getVarParam("target").getOutput().getDim2() < 0L) $1.setDimensions($1.getDim1(), -1L);

  matrix-of-integers:
    problem: A function cannot return the result of `rowCountDistinct`, which counts as a matrix of integers.
    remedy: Every matrix is one of doubles.
    since: "3.2"
    script: |
      f = function(Matrix[Double] X, Matrix[Double] Y, Double x) return (Matrix[Double] F) {
        F = rowCountDistinct(cbind(X, Y))
      }
      print(toString(f(seq(1, 2), seq(2, 3), 0)))
    right: 2 2
    patches:
      - &doubles
        in: BuiltinFunctionExpression.validateExpression(HashMap, HashMap, boolean)
        after: |
          if (getOutput().getDataType() == DataType.MATRIX && getOutput().getValueType() == ValueType.INT64)
            getOutput().setValueType(ValueType.FP64);
      - {<<: *doubles, in: "ParameterizedBuiltinFunctionExpression.validateExpression(HashMap, HashMap, boolean)"}

  missing-estimates:
    problem: Weighted `cov` and `moment` fail where the compiler knows their operands' sizes.
    remedy: They get a memory estimate.
    script: |
      v = seq(1, 4)
      print(cov(v, v ^ 2, v) + " " + moment(v, v, 2))
    right: 6 1
    patches:
      - &estimate
        in: TernaryOp.computeOutputMemEstimate
        before: if (getDataType().isScalar()) return 8.0;

  list-removal:
    problem: "`remove` fails where the compiler knows the list's size."
    remedy: It gets a memory estimate.
    since: "3.2"
    script: |
      [rest, removed] = remove(list(seq(1, 2), seq(1, 3)), 1)
      print(sum(as.matrix(rest[1])))
    right: 6
    patches:
      - {in: FunctionOp.computeOutputMemEstimate, before: &removal 'if (getFunctionName().equalsIgnoreCase("remove")) return 0.0;'}
      - {in: FunctionOp.computeIntermediateMemEstimate, before: *removal}

  ignored-names:
    problem: Names of arguments are ignored, so `max(X, axis=0)` is `max(X, 0)`, and `seq(1, 9, length=3)` has a step of 3.
    remedy: The names of numpy's and R's options are refused.
    script: print(sum(max(seq(1, 3), axis=0)))
    error: the argument axis= does not exist
    patches:
      - in: BuiltinFunctionExpression.BuiltinFunctionExpression(ParserRuleContext, Builtins, ArrayList, String)
        before: &names NamedArguments.check($2, $3);
      - in: BuiltinFunctionExpression.BuiltinFunctionExpression(ParserRuleContext, BuiltinFunctionOp, ArrayList, String)
        before: *names

  text-as-zero:
    problem: Text counts as 0 or FALSE, so `X + "2"` is `X`, and `"first is " + X[1, 1]` loses its words.
    remedy: Text that spells a number or a truth value counts as that. Any other is an error.
    script: print(sum(seq(1, 3) + "2"))
    right: 12
    patches:
      - {in: StringObject.getDoubleValue, before: return Texts.number(_value);}
      - {in: StringObject.getLongValue, before: return (long) Texts.number(_value);}
      - {in: StringObject.getBooleanValue, before: return Texts.number(_value) != 0.0;}
      # It would parse the text itself, and fail without a line.
      - {skip: [removeUnnecessaryBinaryOperation], when: Hops.hasTextInput($hop)}

  unconverted-argument:
    problem: Depending on the optimiser, an argument keeps its own type, so with `Double x` given as "5", `x + 1` is "51".
    remedy: It is converted to the type in the signature.
    since: "3.2"
    script: |
      plus = function(Double x, Integer n) return (Double y) {
        while (FALSE) {}
        y = x + n
      }
      joined = function(String x) return (String y) { y = x + 1 }
      print(plus("5", 1.5))
      print(joined(5))
    right: 6 51
    patches:
      - in: FunctionCallIdentifier.validateExpression(DMLProgram, HashMap, HashMap, boolean)
        after: |
          FunctionStatementBlock block = $1.getFunctionStatementBlock(getNamespace(), getName());
          FunctionStatement called = block == null ? null : (FunctionStatement) block.getStatement(0);
          for (int i = 0; called != null && i < Math.min(getParamExprs().size(), called.getInputParams().size()); i++) {
            ParameterExpression argument = (ParameterExpression) getParamExprs().get(i);
            DataIdentifier declared = (DataIdentifier) called.getInputParams().get(i);
            if (argument.getName() != null) declared = called.getInputParam(argument.getName());
            Expression value = argument.getExpr();
            Identifier given = value.getOutput();
            if (given == null || !declared.getDataType().isScalar() || given.getDataType() != DataType.SCALAR) continue;
            String types = given.getValueType() + " to " + declared.getValueType();
            if (types.matches("(FP64|INT64) to STRING")) {
              BinaryExpression text = new BinaryExpression(Expression.getBinaryOp("+"), value);
              text.setLeft(new StringIdentifier("", value));
              text.setRight(value);
              argument.setExpr(text);
            }
            // Some of the runtime's own functions call a fraction an Integer.
            boolean isCut = types.equals("FP64 to INT64") && !DMLProgram.BUILTIN_NAMESPACE.equals(getNamespace());
            if (isCut || types.matches("STRING to (FP64|INT64|BOOLEAN)")) {
              Builtins cast = BuiltinFunctionExpression.getValueTypeCastOperator(declared.getValueType());
              argument.setExpr(new BuiltinFunctionExpression(cast, new Expression[] {value}, value));
            }
            if (argument.getExpr() != value) argument.getExpr().validateExpression($2, $3, $4);
          }
      # The parser inlines a short function before that, and converts to any type but text.
      - in: StatementBlock.rewriteFunctionCallStatements
        call: AssignmentStatement
        with: |
          boolean isNumber = $2 instanceof IntIdentifier || $2 instanceof DoubleIdentifier;
          if (isNumber && $1.getValueType() == ValueType.STRING) $2 = new StringIdentifier($2.toString(), $2);
          $_ = $proceed($$);

  printed-values:
    problem: '`print("n is", n)` leaves out `n`.'
    remedy: If the first value is no format, all are printed, with blanks between.
    script: print("1", 2)
    right: 1 2
    patches:
      - in: ScalarBuiltinNaryCPInstruction.processInstruction
        call: format
        with: if ($2 != null && $1.indexOf("%") < 0) $_ = Printing.joined($1, $2); else $_ = $proceed($$);

  printed-expression:
    problem: "`print(X + 1)` fails, though `print(X)` works."
    remedy: The result stays a matrix.
    since: "3.4"
    script: print(seq(1, 2) + 1)
    right: 2 3
    patches:
      - in: DMLTranslator.constructHops(StatementBlock)
        call: processExpression
        with: |
          Identifier made = $1.getOutput();
          boolean isPrinted = current instanceof PrintStatement && ((PrintStatement) current).getType().name().equals("PRINT");
          if (isPrinted && made.getDataType().isMatrix() && made.getValueType() != ValueType.STRING) $2 = null;
          $_ = $proceed($$);

  printed-digits:
    problem: "`print` and `toString` show 0.000 for a small number, and cut a matrix at 100 rows without a word."
    remedy: Unless `decimal` is given, a number below 0.1 keeps four digits. A cut that was not asked for gives a warning.
    since: "3.2"
    script: print(toString(seq(1, 2) * 0.00001234))
    right: 0.00001234 0.00002468
    patches:
      - in: ParameterizedBuiltinCPInstruction.getParam
        after: if ($_ == null && $1.equals("decimal")) $_ = String.valueOf(Printing.SIGNIFICANT);
      - in: DataConverter.createDecimalFormat
        before: if ($1 == Printing.SIGNIFICANT) return new Printing();
      - in: DataConverter.toString
        call: DecimalFormat
        with: if (decimal == Printing.SIGNIFICANT) $_ = new Printing(); else $_ = $proceed($$);
      - in: ParameterizedBuiltinCPInstruction.warnOnTrunction(CacheBlock, int, int)
        call: warn
        with: Printing.warnOfCut((long) data.getNumRows(), (long) data.getNumColumns(), rows, cols);

Rewrites of the optimiser:

  zero-before-constant:
    problem: Any operator between 0 and a constant or random matrix is taken for a minus.
    remedy: The rewrite is off.
    script: print(sum(0 < matrix(1, rows=2, cols=2)))
    right: 4
    patches:
      - skip: [fuseDatagenAndMinusOperation]

  unchecked-reshape:
    problem: Inside `sum` or `max`, a reshape to a size that does not fit the cells is no error.
    remedy: The rewrite leaves a reshape in place.
    script: print(sum(matrix(seq(1, 6), rows=4, cols=2)))
    error: Reshape matrix requires consistent numbers
    patches:
      - skip: [simplifyUnaryAggReorgOperation]
        when: Hops.input($hop, 0) != null && Hops.input($hop, 0).getOpString().equals("r(rshape)")

  shifted-rand:
    problem: Arithmetic on `rand` is folded into its bounds, which misses the zeros of a sparse matrix.
    remedy: The rewrite is off.
    script: print(min(rand(rows=9, cols=9, min=1, max=2, sparsity=0.5, seed=1) + 1))
    right: 1
    patches:
      - skip: [fuseDatagenAndBinaryOperation]

  variance-of-one-row:
    problem: "`colVars` of one row, or `rowVars` of one column, may end the compiler with a StackOverflowError."
    remedy: It becomes zeros only where their number is known.
    script: |
      unused = function() return (Matrix[Double] F) { F = colSds(matrix("1 2 3", rows=1, cols=3)) }
      same = function(Matrix[Double] X) return (Matrix[Double] Y) { Y = X }
      X = eval("same", seq(1, 2))
      for (i in 1:2) Y = X
      print(sum(X))
    right: 3
    patches:
      - skip: [simplifyColwiseAggregate, simplifyRowwiseAggregate]
        when: $hop instanceof AggUnaryOp && ((AggUnaryOp) $hop).getOp().name().equals("VAR") && !$hop.dimsKnown()

  squares-of-one-row:
    problem: "`colSums(X ^ 2)` of one row, or `rowSums(X ^ 2)` of one column, may become `X` itself."
    remedy: A sum of squares is not simplified.
    script: |
      X = t(seq(1, 2))
      while (sum(X) < 0) { X = X * 2 }
      Y = matrix(1, rows=3, cols=2)
      parfor (i in 1:3) { Y[i, ] = colSums(colSums(X * X)) }
      print(sum(Y))
    right: 15
    patches:
      - skip: [simplifyColwiseAggregate, simplifyRowwiseAggregate]
        when: $hop instanceof AggUnaryOp && ((AggUnaryOp) $hop).getOp().name().equals("SUM_SQ")

  assigned-whole:
    problem: "`X[1, 1] = max(X)` may turn a 1 x 1 matrix into a scalar, on which the next operation fails."
    remedy: It stays a matrix.
    script: |
      M = rowMins(matrix(-1, rows=1, cols=3))
      X = M
      X[1, ncol(M)] = max(M)
      print(toString(X))
    right: -1
    patches:
      - {skip: [removeUnnecessaryLeftIndexing], when: "Hops.isScalar(Hops.input($hop, 1))"}

  cell-of-one-cell:
    problem: "`as.scalar` of an index into an index into a 1 x 1 matrix may stay a matrix, and fail."
    remedy: An index into one cell is kept.
    script: |
      A = matrix("2", rows=1, cols=1) + matrix("1", rows=1, cols=1)
      B = A[1:nrow(A), 1:ncol(A)]
      k = as.scalar(B[nrow(B), 1])
      print(" " + k)
    right: 3
    patches:
      - in: HopRewriteUtils.isUnnecessaryRightIndexing
        before: if ($1.getDim1() == 1L && $1.getDim2() == 1L) return false;

  comparison-of-one-cell:
    problem: "`sum(X > 0)` of a 1 x 1 matrix is TRUE and not 1, on which `rand` and `cdf` fail."
    remedy: A comparison of matrices stays one.
    script: |
      X = matrix("5", rows=1, cols=1)
      print(sum(X > 0))
    right: 1
    patches:
      - skip: [simplifyBinaryMatrixScalarOperation]
        when: 'Hops.is(Hops.input($hop, 0), "(LESS|GREATER|NOT)?(EQUAL)?|AND|OR|XOR")'

  estimated-nonzeros:
    problem: An estimate of how many cells are not zero is used as if it were a count.
    remedy: The rewrites that rely on it are off, and a random matrix is never taken for empty.
    script: |
      Z = matrix(sum(seq(-1, 1)), rows=2, cols=2)
      print(sum(Z != 0) + " " + sum(ifelse(Z, Z + 1, Z + 2)))
    right: 0 8
    patches:
      - skip: [simplifyNnzComputation, removeUnnecessaryIfElseOperation]
      - in: DataGenOp.refreshSizeInformation
        after: if (getNnz() == 0L && getDim1() * getDim2() > 0L && !hasConstantValue(0.0)) setNnz(-1L);

  transposed-constant:
    problem: The transpose of a constant vector becomes another operand's place, or the operands are swapped.
    remedy: The rewrite is off.
    script: |
      v = t(matrix("1 2", rows=1, cols=2))
      print(toString(v - 5) + toString(5 - v))
    right: -4 -3 4 3
    patches:
      - skip: [fuseDatagenAndReorgOperation]

  shared-transpose:
    problem: "`t(2 - X)` beside `t(X)` becomes `t(X) - 2`."
    remedy: The rewrite is off.
    script: |
      X = matrix("1 2 3", rows=1, cols=3)
      print(toString(t(X)) + toString(t(2 - X)))
    right: 1 2 3 1 0 -1
    patches:
      - skip: [pushdownCSETransposeScalarOperation]

  product-of-transposes:
    problem: "`t(A) %*% t(B)` loses a transpose, which mostly ends in \"Dimensions do not match\"."
    remedy: The rewrite that spares transposing `A` is used only where `A` and `B` are not transposed again.
    script: |
      V = matrix("1 2 3 4 5 6", rows=3, cols=2)
      R = matrix("1 2 3 4 5 6", rows=2, cols=3)
      print(toString(t(V) %*% t(R[1, ])))
    right: 22 28
    patches:
      - in: AggBinaryOp.isLeftTransposeRewriteApplicable
        before: |
          if (HopRewriteUtils.isTransposeOperation(Hops.input($0, 1))
              || HopRewriteUtils.isTransposeOperation(Hops.input(Hops.input($0, 0), 0))) return false;

  transposed-difference:
    problem: "`t(t(A) %*% t(B) - C)` adds `C`, whatever the operator."
    remedy: The rewrite is off.
    script: |
      A = matrix("1 2 3 4", rows=2, cols=2)
      B = matrix("1 0 0 1", rows=2, cols=2)
      print(sum(abs(t(t(A) %*% t(B) - A))))
    right: 2
    patches:
      - skip: [simplifyTransposeAggBinBinaryChains]

  cell-of-product:
    problem: One cell of a product is looked up in a product that has been cut down to that cell.
    remedy: The rewrite is off.
    script: |
      A = matrix("1 2 3 4", rows=2, cols=2)
      P = A %*% A
      print(toString(P[2, 1]))
    right: 15
    patches:
      - skip: [simplifySlicedMatrixMult]

  repeated-vector:
    problem: A vector that a product with ones has repeated is used unrepeated, also beside a scalar or in `cbind`.
    remedy: The rewrite is used only between matrices of one known shape.
    script: print(sum(0 <= seq(1, 3) %*% matrix(1, rows=1, cols=6)))
    right: 18
    patches:
      - {skip: [removeUnnecessaryOuterProduct], when: "!Hops.isCellByCell($hop)"}

  negated-difference:
    problem: "`-(X - v)` becomes `v - X`, which has the shape of the vector."
    remedy: The rewrite is off.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      print(toString(-(X - X[1, ])))
    right: 0 0 -2 -2
    patches:
      - skip: [simplifyNegatedSubtraction]

  reordered-factors:
    problem: Cell-wise factors are reordered or factored out, so that the smaller operand comes first.
    remedy: The rewrites are off, and a sum of products is a dot product only for vectors of one length.
    script: |
      v = seq(1, 3)
      one = matrix("2", rows=1, cols=1)
      print(toString(v * v * v * one) + toString(v * one + v) + sum(v * t(one)))
    right: 2 16 54 3 6 9 12
    patches:
      - skip: [simplifyDistributiveBinaryOperation]
      - {skip: [simplifyDotProductSum], when: "Hops.mayBroadcast(Hops.input($hop, 0))"}
      - {skip: [simplifySumMatrixMult], when: "!Hops.isProductThatFits(Hops.input($hop, 0))"}
      - {in: RewriteElementwiseMultChainOptimization.rewriteHopDAGs, before: return $1;}
      - {in: RewriteElementwiseMultChainOptimization.rewriteHopDAG, before: return $1;}
      # A chain may then begin with a scalar, from which it would take its block size.
      - in: HopRewriteUtils.createNary
        after: if ($_.getDataType().isMatrix()) $_.setBlocksize(ConfigurationManager.getBlocksize());

  sum-of-three:
    problem: "`A + B + v` and `A * B * v` become one operation, which does not repeat a vector whose size was unknown."
    remedy: Operands are joined only if all are known to have one shape.
    script: |
      A = matrix("1 2 3 4", rows=2, cols=2)
      v = removeEmpty(target=A * (A < 3), margin="rows")
      print(toString(A + A ^ 2 + v))
    right: 3 8 13 22
    patches:
      - {skip: [foldMultipleMinMaxOperations], when: Hops.mayBroadcast($hop)}

  fused-cell:
    problem: "`1 - X * Y` fails if `Y` has one cell."
    remedy: It is fused only for matrices of one known shape.
    script: print(toString(1 - matrix("1 2 3 4", rows=2, cols=2) * matrix("3", rows=1, cols=1)))
    right: -2 -5 -8 -11
    patches:
      - {skip: [simplifyMultiBinaryToBinaryOperation], when: "Hops.mayBroadcast(Hops.input($hop, 1))"}

  scaled-chain:
    problem: "`t(X) %*% (2 * (X %*% v))` takes the scalar for a vector, and fails."
    remedy: The three are fused only if the factor is a matrix.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      print(toString(t(X) %*% (2 * (X %*% seq(1, 2)))))
    right: 76 108
    patches:
      - in: AggBinaryOp.checkMapMultChain
        after: if ($_.name().equals("XtwXv") && !Hops.isMatrix(Hops.input(Hops.input($0, 1), 0))) $_ = ChainType.NONE;

  chain-minus-zeros:
    problem: "`t(X) %*% (X %*% v - y)` is 0 if `y` is all zeros. On Spark it leaves out each block of rows in which `y` is."
    remedy: Nothing is subtracted there.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      print(toString(t(X) %*% (X %*% seq(1, 2) - matrix("0 0", rows=2, cols=1))))
    right: 38 54
    patches:
      - in: MatrixBlock.chainMatrixMultOperations(MatrixBlock, MatrixBlock, MatrixBlock, ChainType, int)
        before: if ($4 == ChainType.XtXvy && $2.isEmptyBlock(false)) { $4 = ChainType.XtXv; $2 = null; }

  chain-with-cell:
    problem: "`t(X) %*% (X %*% v - y)` fails if a `y` of unknown size has one cell."
    remedy: The three are fused only if `y` is known to have a cell for each row.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      y = matrix("1", rows=1, cols=1)
      for (i in 1:2) { y = t(X) %*% (X %*% seq(1, 2) - y) }
      print(toString(y))
    right: -140 -206
    patches:
      - in: AggBinaryOp.checkMapMultChain
        after: if (Hops.mayBroadcast(Hops.input($0, 1))) $_ = ChainType.NONE;

  zeros-beside-vector:
    problem: A matrix of zeros minus a vector of unknown size becomes that vector's negative.
    remedy: The rewrite is used only between matrices of one known shape.
    script: |
      v = seq(1, 2)
      for (i in 1:2) {
        v = cbind(v, v)
        if (i == 1) { v = seq(1, 2) }
        print(sum(abs(matrix(0, rows=2, cols=2) - v)))
      }
    right: 6 6
    patches:
      - {skip: [simplifyEmptyBinaryOperation], when: Hops.mayBroadcast($hop)}
      - in: MatrixBlock.binaryOperations(BinaryOperator, MatrixValue, MatrixValue)
        before: |
          if ($1.fn instanceof Minus && Blocks.isUnstored($0) && ($2.getNumRows() < rlen || $2.getNumColumns() < clen))
            return Blocks.stored($0).binaryOperations($$);

  shared-diagonal:
    problem: "`diag(v) * 3` and another operand change places in a fused operation that uses it twice."
    remedy: The rewrite is off.
    script: |
      W = matrix("1 2 3 4", rows=2, cols=2)
      D = diag(seq(1, 2)) * 3
      print(sum(W * (D - (W + 1) %*% t(D)) ^ 2))
    right: 3393
    patches:
      - skip: [pushdownBinaryOperationOnDiag]

  shared-means:
    problem: "`rowSums(X) / ncol(X)` is divided twice if it is used twice."
    remedy: The rewrite is off.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      means = rowSums(X) / ncol(X)
      print(sum(means))
      print(toString(means))
    right: 5 1.5 3.5
    patches:
      - skip: [simplifyMeanAggregation]

  stacked-products:
    problem: "`t(P) %*% P` fails to compile if `P` is an `rbind` of such a product and others."
    remedy: The rewrite is off.
    script: |
      X = matrix("1 0 0 1", rows=2, cols=2)
      P = rbind(X, X + 1, X)
      Q = rbind(t(P) %*% P, X + 1, X)
      print(toString(t(Q) %*% Q))
    right: 71 60 60 71
    patches:
      - skip: [removeUnnecessaryAppendTSMM]

  dropped-cast:
    problem: A matrix of one cell that comes from a frame or a list is replaced by that frame or list.
    remedy: Two casts cancel only if they end at the type at which they began.
    script: |
      F = as.frame(matrix("3", rows=1, cols=1))
      print(toString(seq(1, 2) + as.matrix(F)))
    right: 4 5
    patches:
      - in: RewriteRemoveUnnecessaryCasts.rule_RemoveUnnecessaryCasts
        call: replaceChildReference
        with: if ($2.getDataType() == $3.getDataType()) $proceed($$);

  cast-in-loop:
    problem: "`k = as.integer(k)` in a loop is dropped, since `k` is taken to have the type with which the loop ends."
    remedy: A cast of a scalar stays.
    script: |
      k = sum(matrix("2 0.25", rows=1, cols=2))
      for (i in 1:2) { k = as.integer(k) }
      print(k)
    right: 2
    patches:
      - in: RewriteRemoveUnnecessaryCasts.rule_RemoveUnnecessaryCasts
        call: isValueTypeCast
        with: $_ = false;

  outer-without-match:
    problem: '`outer(seq(1, n), v, "==")` without a match gives a matrix to which no vector can be added.'
    remedy: The rewrite is off.
    script: |
      v = matrix("-0.5 2.25 0 0.25 0", rows=1, cols=5)
      print(sum(outer(seq(1, 3), v, "==") + matrix("1 2 3", rows=3, cols=1)))
      print(toString(outer(seq(1, 3), v, "==") + matrix("1 2 3", rows=3, cols=1)))
    right: 30 1 1 1 1 1 2 2 2 2 2 3 3 3 3 3
    patches:
      - skip: [simplifyOuterSeqExpand]

  sum-of-difference:
    problem: "`sum(X - Y)` becomes `sum(X) - sum(Y)`, which loses small differences and miscounts a repeated `Y`."
    remedy: The rewrite is off.
    script: |
      X = matrix("1e17 1 2 3", rows=2, cols=2)
      Y = matrix("1e17 0 0 0", rows=2, cols=2)
      print(sum(X - Y))
    right: 6
    patches:
      - skip: [pushdownSumOnAdditiveBinary]

  trace-of-sum:
    problem: "`trace(X + v)` and `trace(X + 1)` take the trace of the vector or the scalar."
    remedy: The rewrite is off.
    script: |
      S = matrix("1 2 3 4", rows=2, cols=2)
      print(trace(S + matrix("1 5", rows=1, cols=2)))
    right: 11
    patches:
      - skip: [simplifyTraceSum]

  determinant-of-product:
    problem: "`det(t(X) %*% X)` takes the determinants of the factors, which need not be square."
    remedy: The rewrite is off.
    since: "3.3"
    script: |
      X = matrix("1 2 3 4 5 6", rows=3, cols=2)
      print(det(t(X) %*% X))
    right: 24
    patches:
      - skip: [pushdownDetMultOperation]

  fractional-power:
    problem: "`sum(X ^ 3.5)` sums the cubes."
    remedy: The fused operation is used only for the exponent 3.
    script: print(sum(matrix("1 4 9 16", rows=2, cols=2) ^ 3.5))
    right: 18700
    patches:
      - in: AggUnaryOp.isTernaryAggregateRewriteApplicable
        call: getIntValueSafe
        with: |
          $_ = HopRewriteUtils.getDoubleValueSafe($1) == 3.0 ? 3L : 0L;

  outer-as-broadcast:
    problem: Several rewrites take `outer` for an ordinary cell-wise operation, and give it the shape of its first operand.
    remedy: They leave `outer` alone.
    script: |
      v = seq(1, 3)
      print(toString(outer(v, matrix(0, rows=1, cols=2), "+")))
    right: 1 1 2 2 3 3
    patches:
      - skip:
          - removeUnnecessaryVectorizeOperation
          - simplifyEmptyBinaryOperation
          - simplifyMultiBinaryToBinaryOperation
          - simplifyBushyBinaryOperation
          - simplifyDotProductSum
          - pullupAbs
          - foldMultipleMinMaxOperations
        when: Hops.isNearOuter($hop)
      - {skip: [simplifyScalarMVBinaryOperation], when: Hops.isOuter($hop)}

  negated-comparison:
    problem: "`!(X > 0)` and `(X > 0) == 0` become `X <= 0`, and `(X > 0) - (X < 0)` becomes `sign(X)`, which differ at NaN."
    remedy: The rewrites are off.
    script: |
      X = matrix("NaN 1", rows=1, cols=2)
      print(sum(!(X > 2)) + " " + sum((X < 0) == 0) + " " + sum((X > 0) - (X < 0)))
    right: 2 2 1
    patches:
      - skip: [simplifyNotOverComparisons, simplifyBinaryComparisonChain]
      - {skip: [simplifyBinaryToUnaryOperation], when: 'Hops.is($hop, "MINUS")'}

  moved-nan:
    problem: Rewrites of `rev(cumsum(rev(X)))`, `colMeans(X - colMeans(X))` and `cbind(X %*% Y, zeros)` spread or hide NaN.
    remedy: The rewrites are off.
    script: |
      X = matrix("NaN 1 2 3", rows=2, cols=2)
      print(toString(rev(cumsum(rev(X)))) + toString(colMeans(X - colMeans(X))))
    right: NaN 4 2 3 NaN 0
    patches:
      - skip: [simplifyCumsumReverse, simplifyEmptyColMeans, simplyfyMMCBindZeroVector]

  contradiction:
    problem: "`X & !X` and `X | !X` become scalars."
    remedy: The rewrite is used for scalars only.
    script: |
      X = matrix("0 1", rows=1, cols=2)
      print(toString(X | !X))
    right: 1 1
    patches:
      - {skip: [simplifyConstantConjunction], when: Hops.isMatrix($hop)}

  rewritten-seq:
    problem: "`rev`, `order` and `table` take any `seq` for one that counts from 1 upwards, and `cumsum` of a constant becomes a `seq`."
    remedy: The rewrites are off, and `table` looks at where its `seq` starts.
    script: |
      v = matrix("1 1", rows=2, cols=1)
      print(toString(rev(seq(1, 2.5))) + toString(order(target=seq(sum(v), 1), by=1)))
      print(toString(table(seq(2, 3), v)))
    right: 2 1 1 2 0 1 1
    patches:
      - skip:
          - simplifyReverseSequence
          - simplifyReverseSequenceStep
          - simplifyReverseOperation
          - simplifyOrderedSort
          - simplifyConstantCumsum
      - in: TernaryOp.isSequenceRewriteApplicable(boolean)
        before: |
          Hop places = Hops.input($0, $1 ? 0 : 1);
          if (!getOp().name().equals("CTABLE") || places instanceof DataGenOp && !HopRewriteUtils.isBasic1NSequence(places)) return false;
          Hop weight = Hops.input($0, 2);
          if (Hops.isScalar(weight) && !(weight instanceof LiteralOp && ((LiteralOp) weight).getDoubleValue() != 0.0)) return false;
      - {skip: [fuseSeqAndTableExpand], when: "Hops.input($hop, 0) != null && !Hops.input($hop, 0).dimsKnown()"}

  sum-of-table:
    problem: The sum of a `table` counts the rows that its dimensions leave out.
    remedy: The rewrite is off.
    script: print(sum(table(seq(1, 4), seq(4, 1), 3, 3)))
    right: 2
    patches:
      - skip: [removeUnnecessaryCTable]

  rows-of-nothing:
    problem: "`nrow(removeEmpty(...))` is 0 for a matrix of zeros, although `removeEmpty` returns one row."
    remedy: The rewrite is used for sums only.
    script: |
      v = seq(1, 3) > 5
      print(1 + nrow(removeEmpty(target=v, margin="rows")))
    right: 2
    patches:
      - {skip: [removeUnnecessaryRemoveEmpty], when: 'Hops.is($hop, "NROW")'}

  order-of-places:
    problem: Sorting the result of `order(index.return=TRUE)` sorts the data.
    remedy: The rewrite is off.
    script: |
      X = matrix("5 9 7 8", rows=2, cols=2)
      print(toString(order(target=order(target=X, by=2, index.return=TRUE), by=1)))
    right: 1 2
    patches:
      - skip: [fuseOrderOperationChain]

  cumulative-row:
    problem: "`cumsumprod` and `rowcumsum` of one row return it unchanged."
    remedy: The rewrite is off.
    script: print(toString(cumsumprod(matrix("3 2", rows=1, cols=2))))
    right: 3
    patches:
      - skip: [removeUnnecessaryCumulativeOp]

  scaled-triangle:
    problem: A scalar times `cumsum(diag(ones))` takes the lower triangle of the scalar.
    remedy: The rewrite is off.
    script: print(toString(2 * cumsum(diag(matrix(1, rows=2, cols=1)))))
    right: 2 0 2 2
    patches:
      - skip: [simplifyLowerTriExtraction]

  low-rank-broadcast:
    problem: "`(W * (U %*% t(V) - v)) %*% V` is fused although the vector `v`, or a scalar `W`, must be repeated."
    remedy: The rewrite is used only where no operand is repeated.
    script: |
      U = matrix(seq(1, 6), rows=3, cols=2)
      V = U + 1
      W = matrix(seq(1, 9), rows=3, cols=3)
      print(toString((W * (U %*% t(V) - W[1, ])) %*% V))
    right: 416 498 2284 2760 5640 6834
    patches:
      - {skip: [simplifyWeightedDivMM], when: "Hops.hasBroadcast($hop, 2) || Hops.hasScaledInput($hop)"}

  union:
    problem: "`unique(rbind(A, B))` ignores its direction, and fails on Spark."
    remedy: The rewrite is off.
    since: "3.3"
    spark: true
    script: print(sum(abs(unique(rbind(seq(1, 2), seq(2, 3))))))
    right: 6
    patches:
      - skip: [simplifyUnionDistinct]

Arithmetic:

  minimum-of-list-entry:
    problem: "`min(x, 1, 2)` drops the fraction of an `x` that was taken from a list."
    remedy: The result is a whole number only if it has no fraction.
    since: "3.2"
    script: |
      X = matrix("1 2", rows=1, cols=2)
      entries = list(X, 0.5)
      x = as.scalar(entries[2])
      print(" " + min(x, 1, 2))
    right: 0.5
    patches:
      - in: MatrixBuiltinNaryCPInstruction.processInstruction
        call: createScalarObject
        with: if ($2 != (double) (long) $2) $1 = ValueType.FP64; $_ = $proceed($$);

  many-minima:
    problem: "`min` and `max` of three or more operands, also nested ones, are wrong where one is sparse or zero."
    remedy: They are taken two at a time.
    script: |
      B = matrix("1 -2 3 -4", rows=2, cols=2)
      Z = matrix("0 0 0 0", rows=2, cols=2)
      print(toString(max(Z, max(B, Z))))
    right: 1 0 3 0
    patches:
      - in: MatrixBlock.naryOperations
        before: |
          Object function = ((SimpleOperator) $1).fn;
          if (function instanceof Builtin && $2.length > 0) return Cellwise.fold((Builtin) function, $2, $3);

  skipped-zeros:
    problem: The zeros of a sparse matrix stay zero in `X ^ -1`, `X / NaN` and shifts by `X`.
    remedy: Where a zero does not stay zero, every cell is computed.
    script: |
      Z = matrix(0, rows=1, cols=2)
      print(toString(Z ^ -1) + toString(Z ^ matrix("-1 2", rows=1, cols=2)) + toString(Z / NaN))
    right: Infinity Infinity Infinity 0 NaN NaN
    patches:
      - in: MatrixBlock.scalarOperations
        before: if (Cellwise.changesZeros($0, $1)) return Cellwise.apply($0, $1);
      - in: MatrixBlock.binaryOperations(BinaryOperator, MatrixValue, MatrixValue)
        before: |
          if ($2.getClass() == $0.getClass() && Cellwise.changesZeros($0, (MatrixBlock) $2, $1.fn))
            return Cellwise.apply($0, (MatrixBlock) $2, $1.fn);
      - in: BinaryOp.refreshSizeInformation
        after: if (Hops.is($0, "POW") && !Hops.isPositiveLiteral(Hops.input($0, 1))) setNnz(-1L);

  sparse-times-sparse:
    problem: In 3.2, the cell-wise product of two sparse matrices can be all zero.
    remedy: The product is sparse too.
    script: |
      X = table(seq(1, 2), seq(1, 2), 4, 4)
      print(sum(abs(X * (X != 0))))
    right: 2
    patches:
      - in: MatrixBlock.estimateSparsityOnBinary
        after: if ($3.fn instanceof Multiply && $1.isInSparseFormat() && $2.isInSparseFormat()) $_.sparse = true;

  repeated-cell:
    problem: A matrix of one cell is repeated to fit another only if the compiler knows its size.
    remedy: The instruction repeats it too.
    script: |
      X = matrix("1 2 3 4", rows=2, cols=2)
      M = matrix("2", rows=1, cols=1)
      for (i in 1:2) {
        M = max(X, M)
      }
      print(toString(M))
    right: 2 2 3 4
    patches:
      - in: MatrixBlock.binaryOperations(BinaryOperator, MatrixValue, MatrixValue)
        before: |
          if (rlen > 1 && clen > 1 && $2.getNumRows() == 1 && $2.getNumColumns() == 1)
            return (MatrixBlock) scalarOperations(new RightScalarOperator($1.fn, ((MatrixBlock) $2).max()), new MatrixBlock());

  empty-residual:
    problem: "`t(U) %*% (W * (U %*% t(V) - X))` fails for some `X` that hold only zeros."
    remedy: The zeros are filled in.
    since: "3.2"
    script: |
      U = matrix("1 2 3 4 5 6", rows=3, cols=2)
      V = matrix("1 2 3 4 5 6 7 8", rows=4, cols=2)
      W = matrix(seq(1, 12), rows=3, cols=4)
      X = outer(seq(1, 3), matrix(0.5, rows=1, cols=4), "==")
      print(sum(abs(t(U) %*% (W * (U %*% t(V) - X)))))
    right: 31134
    patches:
      - in: MatrixBlock.quaternaryOperations(QuaternaryOperator, MatrixBlock, MatrixBlock, MatrixBlock, MatrixBlock, int)
        before: if (Blocks.isUnstored($4) && !$4.isInSparseFormat()) $4 = Blocks.unabridged($4);

  sparse-factors:
    problem: "`sum((X - U %*% t(V)) ^ 2)` leaves out a term if `X` is dense and a factor is sparse or zero."
    remedy: Beside a dense `X`, the factors are dense too.
    script: |
      X = matrix("1 2 3 4 5 6", rows=2, cols=3)
      V = table(seq(1, 3), seq(1, 3), 3, 60)
      U = matrix(1, rows=2, cols=60)
      print(sum((X - U %*% t(V)) ^ 2))
    right: 55
    patches:
      - in: MatrixBlock.quaternaryOperations(QuaternaryOperator, MatrixBlock, MatrixBlock, MatrixBlock, MatrixBlock, int)
        before: |
          if (String.valueOf($1.wtype1).equals("NONE") && !sparse) {
            if ($2.isInSparseFormat() || Blocks.isUnstored($2)) $2 = Blocks.unabridged($2);
            if ($3.isInSparseFormat() || Blocks.isUnstored($3)) $3 = Blocks.unabridged($3);
          }

  negative-zero:
    problem: The sign of `1 / X` at a zero depends on how the matrix is stored, and so on where it is computed.
    remedy: Zero has no sign. `1 / 0` is always `Inf`.
    script: |
      X = matrix("0 1", rows=1, cols=2) * -2
      print(toString(1 / X) + toString(X ^ -1))
    right: Infinity -0.5 Infinity -0.5
    patches:
      - {in: "Divide.execute(double, double)", before: $2 = $2 + 0.0;}
      - {in: "Power.execute(double, double)", before: $1 = $1 + 0.0;}

  two-zeros:
    problem: "`unique` lists zero twice if one zero comes from a negative number."
    remedy: Zero has no sign.
    since: "3.2"
    script: print(nrow(unique(seq(-2, 2) * matrix("0 1 1 1 0", rows=5, cols=1))))
    right: 3
    patches:
      - {in: LibMatrixSketch.getUniqueValues, before: $1 = Cellwise.unsignZeros($1);}

  beyond-integers:
    problem: "`round` makes 0 of NaN. It, `%/%` and `%%` go through a 64-bit integer, and `1 ^ NaN` is NaN."
    remedy: Such operands get the result of IEEE 754.
    script: |
      X = matrix("NaN 1e20", rows=1, cols=2)
      print(toString(round(X) / 1e20) + toString(X %/% 1 / 1e20) + toString(X %% 3) + toString(1 ^ X))
    right: NaN 1 NaN 1 NaN 1 1 1
    patches:
      - in: Builtin.execute(double)
        before: if (bFunc == BuiltinCode.ROUND && !(Math.abs($1) < 4.5e15)) return $1;
      - in: IntegerDivide.execute(double, double)
        before: if (!(Math.abs($1 / ($2 + 0.0)) < 4.5e15)) return $1 / ($2 + 0.0);
      - in: Modulus.execute(double, double)
        before: if (Double.isInfinite($2) || !(Math.abs($1 / $2) < 4.5e15)) return $1 % $2;
      - {in: "Power.execute(double, double)", before: if ($1 == 1.0 || $1 == -1.0 && Double.isInfinite($2)) return 1.0;}

  sum-of-infinities:
    problem: A sum is the last infinity in it, even beside NaN or the opposite infinity. A mean of `Inf` can be `-Inf`.
    remedy: Infinities add as in IEEE 754.
    script: print(sum(matrix("NaN Infinity", rows=1, cols=2)) + " " + mean(matrix("Infinity 1", rows=1, cols=2)))
    right: NaN Infinity
    patches:
      - in: KahanPlus.execute2
        before: &plainly double sum = $1._sum + $2; if (sum - sum != 0.0) { $1.set(sum, 0.0); return; }
      - {in: Mean.execute2, before: *plainly}
      - in: KahanPlus.execute(Data, double)
        before: &and-return |
          KahanObject total = (KahanObject) $1;
          double sum = total._sum + $2;
          if (sum - sum != 0.0) { total.set(sum, 0.0); return total; }
      - {in: "KahanPlus.execute(Data, double, double)", before: *and-return}
      - {in: "Mean.execute(Data, double, double)", before: *and-return}
      - in: MatrixBlock.incrementalAggregate(AggregateOperator, MatrixValue)
        before: if ($1.correction.name().startsWith("LASTTWO")) $2 = Means.handOverInfinities($0, (MatrixBlock) $2);
      - in: MatrixBlock.incrementalAggregate(AggregateOperator, MatrixValue, MatrixValue, boolean)
        before: if ($1.correction.name().startsWith("LASTTWO")) $3 = Means.handOverInfinities($0, (MatrixBlock) $3);
      - in: CM.execute(Data, double, double)
        before: |
          CmCovObject sofar = (CmCovObject) $1;
          if ((Double.isInfinite(sofar.mean._sum) || Double.isInfinite($2)) && sofar.w > 0.0 && $3 > 0.0
              && !_type.name().matches("COUNT|MIN|MAX")) {
            sofar.w += $3;
            sofar.mean.set(sofar.mean._sum + $2, 0.0);
            sofar.m2._sum = sofar.m3._sum = sofar.m4._sum = Double.NaN;
            return sofar;
          }
      - in: CM.execute(Data, double)
        before: if (Double.isInfinite(((CmCovObject) $1).mean._sum) || Double.isInfinite($2)) return execute($1, $2, 1.0);
      - in: CM.execute(Data, Data)
        before: |
          CmCovObject part = (CmCovObject) $2;
          if ((Double.isInfinite(((CmCovObject) $1).mean._sum) || Double.isInfinite(part.mean._sum))
              && ((CmCovObject) $1).w > 0.0 && !_type.name().matches("COUNT|MIN|MAX")) return execute($1, part.mean._sum, part.w);

  parallel-cumprod:
    problem: "`cumprod` of a large sparse matrix is zero from the second thread's rows on."
    remedy: It uses one thread.
    script: |
      X = cbind(matrix(1, rows=2000, cols=1), matrix(0, rows=2000, cols=599))
      print(sum(cumprod(X)))
    right: 2000
    patches:
      - in: LibMatrixAgg.cumaggregateUnaryMatrix(MatrixBlock, MatrixBlock, UnaryOperator, int)
        before: if ($3.fn instanceof Builtin && ((Builtin) $3.fn).bFunc == BuiltinCode.CUMPROD) $4 = 1;

  product-of-nan:
    problem: "`colProds` of a column with NaN is 0."
    remedy: It is NaN.
    script: print(toString(colProds(matrix("NaN 1 2 3", rows=2, cols=2))))
    right: NaN 3
    patches:
      - {in: LibMatrixAgg.correctNan, before: return;}

Statistics and sorting:

  sorted-nan:
    problem: "`order` leaves a column with NaN unsorted. On Spark, NaN can come first, and zeros of either sign are not ties."
    remedy: NaN comes last in both directions, and ties keep their order.
    script: print(toString(order(target=matrix("3 1 NaN 2 0", rows=5, cols=1), by=1, decreasing=TRUE, index.return=TRUE)))
    right: 1 4 2 5 3
    patches:
      - in: LibMatrixReorg.sort
        before: if (Sorting.hasNaN($1, $3)) return Sorting.sort($1, $2, $3, $4, $5);
      - in: IndexComparator.compare(ValueIndexPair, ValueIndexPair)
        before: |
          int order = Sorting.compare($1.val, $2.val, _asc);
          return order != 0 ? order : Long.compare($1.ix, $2.ix);
      - in: IndexComparator2.compare(ValuesIndexPair, ValuesIndexPair)
        before: |
          int order = Sorting.compare($1.vals, $2.vals, _asc);
          return order != 0 ? order : Long.compare($1.ix, $2.ix);

  quantiles:
    problem: "`median`, `quantile` and `interQuartileMean` ignore NaN. Whether they average two values depends on the place, the form and the release."
    remedy: All are numpy's `averaged_inverted_cdf`, and NaN if the column has one.
    spark: true
    script: |
      v = matrix("1 5 7 10", rows=4, cols=1)
      print(median(v) + " " + quantile(v, 0.25) + " " + quantile(v, 0.3))
      print(median(matrix("3 1 NaN 2 0", rows=5, cols=1)))
    right: 6 3 5 NaN
    patches:
      - in: QuantilePickCPInstruction.processInstruction
        before: |
          new Quantiles($1.getMatrixInput(input1.getName())).pick(_type.name(), input2, output.getName(), $1);
          $1.releaseMatrixInput(input1.getName());
          return;
      - in: QuantilePickSPInstruction.processInstruction
        before: |
          boolean hasWeights = $1.getDataCharacteristics(input1.getName()).getCols() > 1L;
          Quantiles.of(((SparkExecutionContext) $1).getBinaryMatrixBlockRDDHandleForVariable(input1.getName()), hasWeights)
            .pick(_type.name(), input2, output.getName(), $1);
          return;

  moments-of-zeros:
    problem: "`cov` and `moment` skip a block of rows that is all zero, and a weight of zero can make them NaN."
    remedy: Such blocks are filled in, and such rows are skipped.
    spark: true
    script: |
      v = seq(1, 2200) %% 7
      w = v * (seq(1, 2200) <= 1000)
      print(cov(w, w + (w > 3)) + " " + moment(w, v + 1, 2))
    right: 4.7628 5.3333
    patches:
      - in: MatrixBlock.cmOperations(CMOperator, MatrixBlock)
        before: if (Blocks.isUnstored($0) || Blocks.isUnstored($2)) return Blocks.stored($0).cmOperations($1, Blocks.stored($2));
      - in: MatrixBlock.covOperations(COVOperator, MatrixBlock)
        before: if (Blocks.isUnstored($0) || Blocks.isUnstored($2)) return Blocks.stored($0).covOperations($1, Blocks.stored($2));
      - in: MatrixBlock.covOperations(COVOperator, MatrixBlock, MatrixBlock)
        before: |
          if (Blocks.isUnstored($0) || Blocks.isUnstored($2) || Blocks.isUnstored($3))
            return Blocks.stored($0).covOperations($1, Blocks.stored($2), Blocks.stored($3));
      - {in: "CM.execute(Data, double, double)", before: if ($3 == 0.0) return $1;}
      - {in: "COV.execute(Data, double, double, double)", before: if ($4 == 0.0) return $1;}

  covariance-weights:
    problem: On Spark, `cov` ignores its weights.
    remedy: The instruction keeps them.
    spark: true
    script: |
      v = seq(1, 6)
      print(cov(v, v %% 2, v))
    right: -0.2
    patches:
      - in: CovarianceSPInstruction.CovarianceSPInstruction(COVOperator, CPOperand, CPOperand, CPOperand, CPOperand, String, String)
        after: input3 = $4;
      - *estimate

  shortcuts-for-zeros:
    problem: "`aggregate` and `contains` fail on a matrix of zeros, and its `upper.tri(values=FALSE)` and `lower.tri` lack their ones."
    remedy: The zeros are filled in.
    script: |
      Z = matrix(0, rows=2, cols=2)
      print(toString(upper.tri(target=Z, diag=TRUE, values=FALSE)))
      print(toString(aggregate(target=Z, groups=seq(1, 2), fn="mean", ngroups=2)))
    right: 1 1 0 1 0 0 0 0
    patches:
      - in: MatrixBlock.extractTriangular
        before: |
          if (!$4 && (sparse || Blocks.isUnstored($0))) return new MatrixBlock(rlen, clen, 1.0).extractTriangular($$);
      - {in: MatrixBlock.groupedAggOperations, before: $1 = Blocks.stored((MatrixBlock) $1);}
      - in: MatrixBlock.containsVector
        before: if (Blocks.isUnstored($0)) return Blocks.stored($0).containsVector($$);
      - {in: "SparseBlock.contains(double[], boolean)", call: indexes, with: "$_ = null; if (!isEmpty($1)) $_ = $proceed($$);"}
      - {in: "SparseBlock.contains(double[], boolean)", call: values, with: "$_ = null; if (!isEmpty($1)) $_ = $proceed($$);"}

  parallel-groups:
    problem: "`aggregate` of a large matrix fails for every function but the sum."
    remedy: It uses one thread.
    script: |
      X = matrix(1, rows=1100, cols=1000)
      print(sum(aggregate(target=X, groups=seq(1, 1100) %% 2 + 1, fn="mean", ngroups=2)))
    right: 2000
    patches:
      - in: LibMatrixAgg.groupedAggregate(MatrixBlock, MatrixBlock, MatrixBlock, MatrixBlock, int, Operator, int)
        before: if ($6 instanceof CMOperator) $7 = 1;

  distinct-values:
    problem: "`countDistinct` misses the zeros of a sparse row. By columns it estimates, and on Spark it estimates or fails."
    remedy: It counts exactly, in the driver, which needs room for the matrix.
    since: "3.2"
    spark: true
    script: |
      X = matrix(seq(1, 2200) %% 21, rows=1100, cols=2)
      print(countDistinct(X) + " " + sum(rowCountDistinct(X * (X == 1))))
    right: 21 1205
    patches:
      - in: LibMatrixCountDistinct.estimateDistinctValues
        before: |
          if ($2.getOperatorType().name().equals("COUNT") && !($1 instanceof CompressedMatrixBlock))
            return Distinct.count($1, $2.getDirection().isRow(), $2.getDirection().isCol());
      - in: PartialAggregate.getOpcode(AggOp, Direction)
        before: if ($1.name().equals("COUNT_DISTINCT") && $2.isCol()) return "uacdc";
      - in: Hop.checkAndSetForcedPlatform
        after: |
          if ($0 instanceof AggUnaryOp && ((AggUnaryOp) $0).getOp().name().matches("(ROW_|COL_)?COUNT_DISTINCT(_ROW|_COL)?"))
            _etypeForced = ExecType.CP;

  ranks-of-nan:
    problem: Sums over an `outer` comparison count NaN as a number, and `rowIndexMax` of one fails.
    remedy: With NaN the comparisons are made one by one. The fused operation is used for sums in the driver only.
    script: |
      v = matrix("1 NaN 2", rows=3, cols=1)
      print(toString(rowSums(outer(v, t(v), "<"))))
    right: 1 0 0
    patches:
      - {in: AggUnaryOp.isUnaryAggregateOuterSPRewriteApplicable, before: return false;}
      - in: AggUnaryOp.isUnaryAggregateOuterCPRewriteApplicable
        before: if (!getOp().name().equals("SUM")) return false;
      - in: UaggOuterChainCPInstruction.processInstruction
        before: |
          MatrixBlock column = $1.getMatrixInput(input1.getName());
          MatrixBlock row = $1.getMatrixInput(input2.getName());
          MatrixBlock sums = null;
          if (Blocks.hasNaN(column) || Blocks.hasNaN(row))
            sums = Cellwise.sumOuter(column, row, _bOp.fn, _uaggOp.indexFn instanceof ReduceCol, _uaggOp.indexFn instanceof ReduceRow);
          $1.releaseMatrixInput(input1.getName());
          $1.releaseMatrixInput(input2.getName());
          if (sums != null) { $1.setMatrixOutput(output.getName(), sums); return; }

  roll-backwards:
    problem: In 3.3, `roll` fails for a negative shift.
    remedy: It rolls forwards by the rest.
    since: "3.3"
    script: print(toString(roll(seq(1, 3), -1)))
    right: 2 3 1
    patches:
      - {in: "LibMatrixReorg.roll(MatrixBlock, MatrixBlock, int)", before: "$3 = Math.floorMod($3, Math.max($1.getNumRows(), 1));"}

  unselected-column:
    problem: "`removeEmpty` returns a matrix's only row or column although `select` leaves it out."
    remedy: It returns zeros, as for any other matrix of which nothing is left.
    script: print(toString(removeEmpty(target=seq(1, 2), margin="cols", select=matrix(0, rows=1, cols=1))))
    right: 0 0
    patches:
      - in: LibMatrixReorg.removeEmptyColumns
        before: &nothing if (Blocks.isUnstored($3)) $1 = new MatrixBlock($1.getNumRows(), $1.getNumColumns(), true);
      - in: LibMatrixReorg.removeEmptyRows(MatrixBlock, MatrixBlock, MatrixBlock, boolean)
        before: *nothing

Linear algebra:

  sparse-cross-product:
    problem: "`t(X) %*% X` fails for some very sparse matrices, whose result is laid out by the rows of `X` and not by its columns."
    remedy: They take the kernel that still sparser matrices take.
    script: |
      X = table(seq(13, 39, 13), matrix(41, rows=3, cols=1), 40, 41)
      while (FALSE) {}
      P = t(X) %*% X
      while (FALSE) {}
      print(sum(P))
    right: 3
    since: "3.2"
    patches:
      - {in: "LibMatrixMult.isSparseOutputTSMM(MatrixBlock, boolean)", before: $2 = false;}

  singular-system:
    problem: "`solve` and `inv` of a singular matrix return values near 1e15."
    remedy: They fail, and say why. Builtins such as `lm` still fit collinear columns. In a `parfor` on executors, `solve` gives one solution of a singular system that has many.
    script: print(toString(solve(matrix("1 2 3 4 5 6 7 8 9", rows=3, cols=3), matrix("1 0 0", rows=3, cols=1))))
    error: was given a singular matrix
    patches:
      - in: BinaryMatrixMatrixCPInstruction.processInstruction
        call: matrixMatrixOperations
        with: |
          boolean isChecked = $3.equals("solve") && LinearSystems.isChecked(getFilename());
          $_ = isChecked ? LinearSystems.solve($1, $2, getFilename()) : $proceed($$);
      - in: UnaryMatrixCPInstruction.processInstruction
        call: unaryOperations
        with: |
          Object operand = $args[0];
          if (getOpcode().equals("inverse") && LinearSystems.isChecked(getFilename())) $_ = LinearSystems.invert((MatrixBlock) operand);
          else $_ = $proceed($$);
      - {in: "Hop.clone(Hop, boolean)", after: setFilename($1.getFilename());}
      - {in: ProgramConverter.cloneInstruction, after: $_.setLocation($1);}

  complex-eigenvalues:
    problem: "`eigen` returns the real parts of complex eigenvalues."
    remedy: It fails, and says why.
    script: |
      [values, vectors] = eigen(matrix("0 -1 1 0", rows=2, cols=2))
      print(toString(values))
    error: complex eigenvalues
    patches:
      - {in: LibCommonsMath.computeEigen, call: getRealEigenvalues, with: $_ = LinearSystems.realEigenvalues($0);}

  small-pivots:
    problem: A regular matrix of small numbers has the determinant 0, and no `lu` or `cholesky`.
    remedy: Only a pivot of zero counts as one.
    script: |
      [P, L, U] = lu(matrix("2e-12 0 0 3e-12", rows=2, cols=2))
      print(sum(U) * 1e12)
    right: 5
    patches:
      - in: LibCommonsMath.computeLU
        call: LUDecomposition
        with: &pivots $_ = new org.apache.commons.math3.linear.LUDecomposition($1, Double.MIN_VALUE);
      - {in: LibCommonsMath.computeDeterminant, call: LUDecomposition, with: *pivots}
      - in: LibCommonsMath.computeCholesky
        call: CholeskyDecomposition
        with: $_ = $proceed($1, $2, 0.0);

  imaginary-only:
    problem: "`ifft` fails if the real part is all zeros."
    remedy: The zeros are filled in.
    since: "3.3"
    script: |
      [P, Q] = ifft(matrix(1, rows=2, cols=2) > sum(seq(1, 2)), matrix("4 0 0 0", rows=2, cols=2))
      print(sum(P) + " " + sum(Q))
    right: 0 4
    patches:
      - in: LibCommonsMath.computeIFFT(MatrixBlock, MatrixBlock, int)
        before: &imaginary if ($2 != null && !Blocks.isUnstored($2)) $1 = Blocks.stored($1);
      - {in: "LibCommonsMath.computeIFFT_LINEARIZED(MatrixBlock, MatrixBlock, int)", before: *imaginary}

  checks-of-unknown-size:
    problem: "`det`, `diag`, `lu`, `eigen` and `fft` refuse a matrix whose size the compiler does not know."
    remedy: The size is checked when it is known.
    script: |
      X = removeEmpty(target=matrix("1 0 4", rows=1, cols=3), margin="cols")
      [P, L, U] = lu(rowSums(X))
      print(sum(U))
    right: 5
    patches:
      - in: Expression.raiseValidateError(String, boolean, String)
        before: |
          if ($1.startsWith("The real and imaginary part") && !(((BuiltinFunctionExpression) $0).getFirstExpr().getOutput().dimsKnown()
              && ((BuiltinFunctionExpression) $0).getSecondExpr().getOutput().dimsKnown())) return;
          if ($1.matches("(det|diag|LU Decomposition|Eigen Decomposition) .* square matrix.*")
              && !((BuiltinFunctionExpression) $0).getFirstExpr().getOutput().dimsKnown()) return;
      - {in: BuiltinFunctionExpression.isPowerOfTwo, before: if ($1 < 0L) return true;}

  einsum:
    problem: "`einsum` transposes a row in its caller's variable, fails on sparse operands and unknown sizes, and may never end with three operands."
    remedy: It works on dense copies. With more than two matrices it is refused.
    since: "3.4"
    script: |
      r = matrix("1 2 3", rows=1, cols=3)
      while (FALSE) {}
      s = einsum("i,i->", r, r)
      while (FALSE) {}
      print(s + " " + toString(r %*% seq(1, 3)))
    right: 14 14
    patches:
      - {in: EinsumCPInstruction.processInstruction, call: getMatrixInput, with: $_ = Blocks.unabridged($proceed($$));}
      - in: EinsumCPInstruction.ensureMatrixBlockColumnVector
        before: &allocated if ($1.getDenseBlock() == null) $1.sparseToDense(); $1.allocateDenseBlock(false);
      - {in: EinsumCPInstruction.ensureMatrixBlockRowVector, before: *allocated}
      - in: EinsumEquationValidator.validateEinsumEquationNoDimensions
        before: if ($1.split("->").length > 1) return DataType.MATRIX;
      - in: EinsumEquationValidator.validateEinsumEquationAndReturnDimensions
        before: |
          Object last = $2.get($2.size() - 1);
          if (last instanceof Hop && !(((Hop) last).dimsKnown() && ((Hop) $2.get(0)).dimsKnown()))
            return org.apache.commons.lang3.tuple.Triple.of(Long.valueOf(-1L), Long.valueOf(-1L), $1.split("->").length > 1 ? DataType.MATRIX : DataType.SCALAR);
      - in: BuiltinFunctionExpression.validateEinsum
        before: |
          if (getAllExpr().length > 3)
            raiseValidateError("einsum() of more than two matrices may never end in this runtime; nest calls of two, or use %*%", false);

  unnamed-transform:
    problem: "`transformapply` takes arguments without names, with which it cannot run. The builtin `dedup` calls it so, and never finds a duplicate."
    remedy: Such a call is refused.
    script: |
      F = as.frame(matrix(1, rows=2, cols=2))
      if (time() < 0) print(sum(transformapply(F, "text")))
    error: needs target
    since: "3.4"
    patches:
      - in: ParameterizedBuiltinFunctionExpression.validateTransformApply
        before: if (getVarParam("target") == null) raiseValidateError("transformapply() needs target=, spec= and meta=", false);

  pooling-gradient:
    problem: "`max_pool_backward` loses gradients where windows overlap, and all of them for an image of zeros."
    remedy: It adds them up in a dense result.
    script: |
      X = matrix("0 9 0 0 0 0", rows=1, cols=6)
      G = matrix("1 2", rows=1, cols=2)
      print(toString(max_pool_backward(X, G, input_shape=[1,1,2,3], pool_size=[2,2], stride=[1,1], padding=[0,0]) * 1.5))
    right: 0 4.5 0 0 0 0
    patches:
      - in: LibMatrixDNN.poolingBackward
        before: |
          $3.reset($3.getNumRows(), $3.getNumColumns(), false);
          $3.allocateDenseBlock();
      - {in: LibMatrixDNN.poolingBackward, after: $3.recomputeNonZeros();}
      - in: DnnCPInstruction.processInstruction
        call: getMatrixInput
        with: |
          $_ = $proceed($$);
          if (getOpcode().equals("maxpooling_backward")) $_ = Blocks.stored($_);

  unmultiplied-bias:
    problem: "`bias_multiply` returns some sparse matrices unchanged."
    remedy: Its result keeps the layout of its input.
    script: |
      X = table(seq(1, 100), seq(1, 100) %% 3 + 1)
      print(sum(bias_multiply(X, seq(1, 3))))
    right: 200
    patches:
      - {in: LibMatrixDNN.biasMultiply, call: copy, with: "$0.copy($1, ((MatrixBlock) $1).isInSparseFormat());"}

On Spark:

  copied-nonzeros:
    problem: "`A - 2 * B`, `A + 2 * B` and `ifelse` take over their last operand's count of cells that are not zero, and can then pass for empty."
    remedy: The count is unknown.
    spark: true
    script: |
      A = matrix("1 2 3 4", rows=2, cols=2)
      v = rowSums(A) > 9
      C = A - 2 * (v %*% t(v))
      while (FALSE) {}
      print(toString(C %*% A))
    right: 7 10 15 22
    patches:
      - in: TernarySPInstruction.updateTernaryOutputDataCharacteristics
        after: $1.getDataCharacteristics(output.getName()).setNonZeros(-1L);

  unrepeated-column:
    problem: In `X + v`, a column that is too large to broadcast reaches only the first 1,000 columns, and the others become zero.
    remedy: It is sent to every block of columns.
    spark: shuffle
    script: print(sum(abs(seq(1, 2) %*% t(seq(1, 1001)) - seq(1, 2)) > 0))
    right: 2000
    patches:
      - in: BinarySPInstruction.getNumReplicas
        before: if (!$3 && $2.getCols() == 1L && $2.getRows() == $1.getRows()) return $1.getNumColBlocks();

  overwritten-range:
    problem: "`X[, 1] = v` copies cells into other rows of a sparse `X` if `v` is too large to broadcast."
    remedy: The blocks of `X` are first put into the layout that the code expects.
    spark: shuffle
    script: |
      X = diag(seq(1, 50))
      X[, 1] = seq(1, 50) > 48
      print(sum(X))
    right: 1276
    patches:
      - in: MatrixBlock.zeroOutOperations
        before: if (sparse && sparseBlock instanceof SparseBlockCSR) return new MatrixBlock($0, SparseBlock.Type.MCSR, true).zeroOutOperations($$);

  wide-rbind:
    problem: "`rbind` of a few rows that are too long to broadcast fails."
    remedy: The check that is meant for `cbind` is left out.
    spark: shuffle
    script: print(sum(rbind(t(seq(1, 600)), t(seq(2, 601))) > 1))
    right: 1199
    patches:
      - {in: BinarySPInstruction.checkBinaryAppendInputCharacteristics, before: $3 = $3 && $2;}

  outer-of-one-cell:
    problem: "`outer` of one cell and a row is zero after the first 1,000 columns."
    remedy: The cell meets every block of the row.
    spark: true
    script: print(sum(outer(matrix("1", rows=1, cols=1), t(seq(1, 1001)), "+") > 0))
    right: 1001
    patches:
      - in: BinarySPInstruction.processMatrixBVectorBinaryInstruction
        call: mapPartitionsToPair
        with: |
          $_ = mc1.getCols() == 1L && mc2.getCols() > 1L ? $0.flatMapToPair(new OuterVectorBinaryOpFunction(bop, in2)) : $proceed($$);

  written-blocks:
    problem: A binary file that the script itself has written cannot be read without `rows_in_block`.
    remedy: It has the block size of the job.
    since: "3.2"
    spark: true
    script: |
      v = seq(1, 3)
      write(v, "blocks", format="binary")
      while (FALSE) {}
      X = read("blocks", format="binary", rows=3, cols=1)
      print(sum(X))
    right: 6
    patches:
      - in: ReblockSPInstruction.processMatrixReblockInstruction
        before: |
          DataCharacteristics sizes = $1.getDataCharacteristics(input1.getName());
          if ($2 == FileFormat.BINARY && sizes.getBlocksize() <= 0 && $1.getMatrixObject(input1.getName()).getRDDHandle() == null)
            sizes.setBlocksize(blen);

  append-zeros:
    problem: "`cbind` and `rbind` divide by zero if they add a part, the diagonal or another shape of a matrix of zeros."
    remedy: The zeros that the optimiser puts in its place have the block size of the job.
    since: "3.2"
    spark: true
    script: |
      Z = matrix("0 0 0 0", rows=2, cols=2)
      while (FALSE) {}
      print(toString(cbind(seq(1, 2), Z[, 1])) + toString(cbind(seq(3, 4), diag(Z))))
      print(toString(rbind(t(seq(5, 8)), matrix(Z, rows=1, cols=4))))
    right: 1 0 2 0 3 0 4 0 5 6 7 8 0 0 0 0
    patches:
      - in: HopRewriteUtils.createDataGenOpByVal
        after: $_.setBlocksize(ConfigurationManager.getBlocksize());

  falling-seq:
    problem: A `seq` that counts down has two numbers too many in each block of 1,000.
    remedy: Each block ends half a step after its last number.
    spark: true
    script: print(sum(seq(1100, 1) ^ 0.5 > 0))
    right: 1100
    patches:
      - {in: GenerateSequenceBlock.call, call: max, with: "$_ = $proceed($1, $2 - 1.5 * _seq_incr);"}
      - {in: GenerateSequenceBlock.call, call: min, with: "$_ = $proceed($1, $2 + 0.5 * _seq_incr);"}

  minus-where-nonzero:
    problem: Before 3.3, `X - s * (X != 0)` becomes an instruction that does not exist.
    remedy: The rewrite is off.
    spark: true
    script: |
      X = seq(0, 2)
      print(toString(X - sum(X) * (X != 0)))
    right: 0 -2 -1
    patches:
      - skip: [fuseMinusNzBinaryOperation]

  squared-loss:
    problem: "`sum((X - U %*% t(V)) ^ 2)` leaves out each block in which `X` is zero."
    remedy: Such blocks are kept.
    spark: true
    script: |
      U = matrix(1, rows=1100, cols=2)
      X = U * (seq(1, 1100) <= 1000)
      V = matrix("1 2 3 4", rows=2, cols=2)
      print(sum((X - U %*% t(V)) ^ 2))
    right: 45800
    patches:
      - in: QuaternarySPInstruction.processInstruction
        call: filter
        with: |
          $_ = String.valueOf(((QuaternaryOperator) _optr).wtype1).matches("null|POST_NZ") ? $proceed($$) : $0;
      - in: MatrixBlock.quaternaryOperations(QuaternaryOperator, MatrixBlock, MatrixBlock, MatrixBlock, MatrixBlock, int)
        before: if ($1.wtype1 != null && Blocks.isUnstored($0)) return Blocks.unabridged($0).quaternaryOperations($$);

  cumulative-blocks:
    problem: "`cumsumprod` starts its third block of rows from the wrong value, and `cumprod` forgets a NaN after a zero."
    remedy: Each block starts from the last row of the one before.
    spark: true
    script: |
      Y = cumsumprod(cbind(seq(1, 2200) %% 7, matrix(0.5, rows=2200, cols=1)))
      print(as.scalar(Y[2001, 1]))
    right: 10.110
    patches:
      - in: UnaryOperator.isInplace
        before: if (Builtin.isBuiltinCode(fn, new BuiltinCode[] {BuiltinCode.CUMSUMPROD})) return false;
      - in: RDDCumAggFunction.call
        call: performAggregateUnary
        with: if ($5.aggOp.increOp.fn instanceof Multiply) $2 = Blocks.unabridged((MatrixBlock) $2); $proceed($$);
      - in: LibMatrixAgg.product
        before: |
          double product = 1.0;
          for (int i = $2; i < $2 + $3; i++) product *= $1[i];
          return product;

  group-of-one:
    problem: A weighted `aggregate` sum divides by the weight in a group that has one row.
    remedy: It multiplies.
    spark: true
    script: print(toString(aggregate(target=seq(3, 4), groups=seq(1, 2), weights=seq(2, 3), fn="sum")))
    right: 6 12
    patches:
      - in: CreateMatrixCell.call(WeightedCell)
        before: if (!(op instanceof CMOperator)) return new MatrixCell($1.getValue() * $1.getWeight());

  table-of-one-column:
    problem: "`table(v, 1, weights)` fails, and `table(v, 2)` has too few columns."
    remedy: The number of columns comes from the second argument.
    spark: true
    script: |
      v = matrix("1 2 1", rows=3, cols=1)
      print(toString(table(v, 1, v)) + toString(table(v, 2)))
    right: 2 2 0 2 0 1
    patches:
      - in: CtableSPInstruction.processInstruction
        call: getScalarInput
        with: |
          Object operand = $args[0];
          $_ = operand == input3 && input2.isScalar() && !((SparkExecutionContext) $0).getDataCharacteristics(output.getName()).dimsKnown() ? $0.getScalarInput(input2) : $proceed($$);

  wide-frames:
    problem: "`as.frame` of more than 1,000 columns fails."
    remedy: Its blocks no longer share their cells.
    spark: true
    script: |
      X = diag(seq(1, 1001))
      print(sum(as.matrix(as.frame(X)) != X))
    right: 0
    patches:
      - in: MatrixFrameReblockFunction.call
        call: slice
        with: $_ = $proceed($1, $2, $3, $4, new MatrixBlock());

  reshaped-vector:
    problem: Reshaping to between 1,001 and 1,999 columns fails, and so does reshaping by columns to as many rows.
    remedy: A run of cells that leaves the first block and comes back gets the second block too.
    spark: true
    script: print(sum(matrix(seq(1, 3030), rows=3, cols=1010) > 30))
    right: 3000
    patches:
      - in: LibMatrixReorg.createRowwiseIndexes
        after: if ($3 == 2L && $1.equals($2)) $4.add(new MatrixIndexes($1.getRowIndex(), 2L));
      - in: LibMatrixReorg.createColwiseIndexes
        after: if ($3 == 2L && $1.equals($2)) $4.add(new MatrixIndexes(2L, $1.getColumnIndex()));

  late-column:
    problem: "`order` by a column after the first 1,000 fails."
    remedy: That column's blocks are renumbered.
    spark: true
    script: |
      X = (1002 - seq(1, 1001)) %*% matrix(1, rows=1, cols=1001)
      Y = order(target=X, by=1001)
      print(toString(Y[1:2, 1]))
    right: 1 2
    patches:
      - {in: RDDSortUtils.sortDataByValMemSort, before: $1 = Sorting.asFirstColumn($1);}

  order-by-all-columns:
    problem: "`order` by all of a matrix's columns fails, or takes them from left to right whatever `by` says."
    remedy: It goes the way of an order by some of the columns.
    spark: true
    script: |
      X = matrix("1 4 2 3", rows=2, cols=2)
      print(toString(order(target=X, by=matrix("2 1", rows=1, cols=2), index.return=TRUE)))
    right: 2 1
    patches:
      - &keys
        in: ReorgSPInstruction.processInstruction
        call: sortIndexesByVals
        with: |
          if ((long) cols.length >= mcIn.getCols()) $1 = $1.mapToPair(new ExtractColumns(cols, mcIn));
          $_ = $proceed($$);
      - {<<: *keys, call: sortDataByVals}
      - <<: *keys
        call: sortByVals
        with: $_ = RDDSortUtils.sortDataByVals($1.mapToPair(new ExtractColumns(cols, mcIn)), $1, true, $2, $3, $3, $4);

  counted-selection:
    problem: "`removeEmpty` takes a `select` of 2 or 3 for a count, and adds rows of zeros."
    remedy: Any value but zero selects, as in the driver.
    spark: true
    script: print(toString(removeEmpty(target=seq(4, 6), margin="rows", select=seq(0, 2))))
    right: 5 6
    patches:
      - in: ParameterizedBuiltinOp.ParameterizedBuiltinOp(String, DataType, ValueType, ParamBuiltinOp, LinkedHashMap)
        before: |
          if ($4.name().equals("RMEMPTY") && $5.containsKey("select"))
            $5.put("select", HopRewriteUtils.createBinary((Hop) $5.get("select"), new LiteralOp(0L), OpOp2.NOTEQUAL));

  roll-of-blocks:
    problem: "`roll` fails on more than one block."
    remedy: It runs in the driver, which needs room for the matrix.
    since: "3.3"
    spark: true
    script: print(sum(roll(seq(1, 2200), 1) * (seq(1, 2200) == 1)))
    right: 2200
    patches:
      - in: Hop.checkAndSetForcedPlatform
        after: if ($0 instanceof ReorgOp && ((ReorgOp) $0).getOp().name().equals("ROLL")) _etypeForced = ExecType.CP;

  schema-on-spark:
    problem: In 3.2, `applySchema` fails to compile for Spark, and so wherever the frame's size is unknown.
    remedy: It runs in the driver, which needs room for the frame.
    since: "3.2"
    spark: true
    script: |
      F = as.frame(seq(1, 3))
      print(sum(as.matrix(applySchema(F, frame("FP64", rows=1, cols=1)))))
    right: 6
    patches:
      - in: Hop.checkAndSetForcedPlatform
        after: if (Hops.is($0, "APPLY_SCHEMA")) _etypeForced = ExecType.CP;

  seeded-sample:
    problem: "`sample` with a seed draws other numbers than in the driver."
    remedy: It runs in the driver, which needs room for the sample.
    spark: true
    script: print(toString(sample(100, 3, FALSE, 7)))
    right: 57 94 25
    patches:
      - in: Hop.checkAndSetForcedPlatform
        after: if ($0 instanceof DataGenOp && ((DataGenOp) $0).getOp().name().equals("SAMPLE")) _etypeForced = ExecType.CP;

  parts-at-file-uri:
    problem: The driver cannot read binary parts at a `file:` URI, such as a result that Spark has spilled.
    remedy: It lists the folder, as it does for a plain path.
    since: "3.2"
    spark: true
    script: |
      X = seq(1, 3) * 2
      write(X, "file:/proc/self/cwd/parts", format="binary")
      while (FALSE) {}
      Y = read("file:/proc/self/cwd/parts", rows=3, cols=1, format="binary", rows_in_block=1000, cols_in_block=1000)
      print(toString(Y))
    right: 2 4 6
    patches:
      - in: IOUtilFunctions.getSequenceFilePaths
        before: if ("file".equals($2.toUri().getScheme())) $2 = new org.apache.hadoop.fs.Path($2.toUri().getPath());
      - in: IOUtilFunctions.getSequenceFilePaths
        after: for (int i = 0; i < $_.length; i++) $_[i] = $1.makeQualified($_[i]);
